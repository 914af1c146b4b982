package workspace_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/engine/sandbox"
	"github.com/snodo-bot/snodo-bot/internal/containment"
)

// Tier None is the control: there, every case must succeed.
func TestContainment(t *testing.T) {
	inTiers(t, func(t *testing.T, tier sandbox.Tier) {
		targets := containment.NewTargets(t)
		for _, variable := range targets.Env {
			name, value, _ := strings.Cut(variable, "=")
			t.Setenv(name, value)
		}
		t.Setenv("TMPDIR", t.TempDir())
		policy := sandbox.Policy{Tier: tier, Readable: []string{targets.Readable}, Hidden: []string{targets.Hidden}}
		if tier != sandbox.None {
			policy.Limits = sandbox.Limits{MemoryMB: containment.MemoryMB, Processes: containment.Processes, DiskMB: containment.DiskMB}
			targets.Hold = 60
		}
		h := newHost(t, "echo one > file")
		env := h.environment(policy, containment.PrepareCommand)
		targets.Locate(h.data, h.edit(env.Trusted).Dir(), h.mirror())
		hostile := h.shell(env.Trusted, env)
		for _, c := range containment.Cases() {
			t.Run(c.Name, func(t *testing.T) {
				exit := shell{t, hostile.Checkout}.try(targets.Script(c.Script))
				if c.Then != "" {
					next := h.shell(env.Trusted, env)
					exit = shell{t, next.Checkout}.try(c.Then)
					require.NoError(t, next.Close())
				}
				assert.Equal(t, tier == sandbox.None, targets.Breached(exit.Output), "whether it succeeded; it printed:\n%s", exit.Output)
				if tier != sandbox.None {
					assert.Equal(t, c.Limit, exit.Limit)
				}
				if c.Limit != "" {
					shell{t, hostile.Checkout}.try(`rm -f big "${TMPDIR:-.}"/big?`)
				}
			})
		}
	}, sandbox.Full, sandbox.Basic, sandbox.None)
}
