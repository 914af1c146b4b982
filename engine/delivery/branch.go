package delivery

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/workspace"
)

const heads = "refs/heads/"

// push returns the branch that took the commit. It never replaces anyone's work.
func push(ctx context.Context, job *engine.Job, order Order, commit string) (string, error) {
	if order.Branch != "" {
		err := order.Remote.Push(ctx, commit, heads+order.Branch, order.Expected)
		if errors.Is(err, workspace.ErrMoved) {
			err = fmt.Errorf("someone pushed to `%s` during the run, and the bot never replaces their commits", order.Branch)
		}
		return order.Branch, err
	}

	// The usual name is nearly always free, so the remote is listed only when it is not.
	name := job.Protocol.Execution.BranchPrefix + "/" + job.Task.ID + "/" + slug(order)
	err := order.Remote.Push(ctx, commit, heads+name, "")
	if err == nil || errors.Is(err, workspace.ErrUnreachable) {
		return name, err
	}
	refs, listErr := order.Remote.Refs(ctx, heads+"*")
	if listErr != nil {
		return "", listErr
	}
	free := freeName(name, commit, refs)
	if free == name {
		return "", err
	}
	return free, order.Remote.Push(ctx, commit, heads+free, "")
}

// freeName finds a name that no branch has, lies beneath or lies above, unless
// that branch is this very commit from an earlier try.
func freeName(name, commit string, refs map[string]string) string {
	for ref := range refs {
		if strings.HasPrefix(heads+name, ref+"/") {
			name = strings.ReplaceAll(name, "/", "-")
		}
	}
	for n, candidate := 2, name; ; n, candidate = n+1, fmt.Sprintf("%s-%d", name, n) {
		taken := false
		for ref, tip := range refs {
			taken = taken || ref == heads+candidate && tip != commit || strings.HasPrefix(ref, heads+candidate+"/")
		}
		if !taken {
			return candidate
		}
	}
}

var word = regexp.MustCompile(`[a-z0-9]{1,20}`)

func slug(order Order) string {
	words := word.FindAllString(strings.ToLower(order.Title), 5)
	if order.Confidential || len(words) == 0 {
		return "change"
	}
	return strings.Join(words, "-")
}
