package predicates

import (
	"context"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
)

// filesInScope keeps a change within scope_paths, or within the task's module.
type filesInScope struct{}

// BindsCodersOnly is true because a scope says where the bot may work.
func (filesInScope) BindsCodersOnly() bool { return true }

func (filesInScope) Evaluate(_ context.Context, q extensions.Question) (extensions.Answer, error) {
	params := struct {
		Scope []string `json:"scope_paths"`
	}{[]string{"*"}}
	if err := readParams(q, &params, "scope_paths must be a list of globs"); err != nil {
		return extensions.Answer{}, err
	}
	if q.Module != nil {
		params.Scope = q.Module.Paths
	}
	outside := slices.DeleteFunc(q.Change.Paths(), func(path string) bool { return protocol.Covers(params.Scope, path) })
	return answer(outside, "Every changed file is in scope.", "Files outside the scope ("+strings.Join(params.Scope, ", ")+") changed"), nil
}
