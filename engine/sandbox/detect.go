package sandbox

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// Detect finds the strongest tier by running a command in it. Call it once and keep the answer.
func Detect() (tier Tier, whyNotFull string) {
	err := try(Full)
	if err == nil {
		return Full, ""
	}
	if try(Basic) == nil {
		return Basic, err.Error()
	}
	return None, err.Error()
}

func try(tier Tier) error {
	dir, err := os.MkdirTemp("", "snodo-sandbox-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	box, err := Start(Spec{Policy: Policy{Tier: tier}, Dir: dir, Scratch: dir})
	if err != nil {
		return err
	}
	defer box.Close()
	exit, err := box.Run(context.Background(), extensions.Shell(":", time.Minute))
	if err == nil && exit.Code != 0 {
		return fmt.Errorf("sh does not run in the %s sandbox: %s", tier, exit.Output)
	}
	return err
}

// Resolve checks the policy and fills in its tier.
func (p Policy) Resolve() (Policy, error) {
	switch p.Tier {
	case Full, Basic, None:
	case "":
		var why string
		if p.Tier, why = Detect(); p.Tier == None {
			return p, fmt.Errorf("repository code cannot be confined here, so it is not run: %s", why)
		}
	default:
		return p, fmt.Errorf("the sandbox tier is %q: use full, basic or none", p.Tier)
	}
	if min(p.Limits.MemoryMB, p.Limits.DiskMB, int64(p.Limits.Processes)) < 0 {
		return p, fmt.Errorf("the sandbox's limits must be positive, but are %+v", p.Limits)
	}
	for _, source := range p.Private {
		if err := source.Validate(); err != nil {
			return p, err
		}
	}
	return p, nil
}
