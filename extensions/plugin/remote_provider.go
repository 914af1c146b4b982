package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/snodo-bot/snodo-bot/providers"
)

// remoteProvider is a factory, and with a project, the provider that it makes.
type remoteProvider struct {
	*program
	name    string
	methods []string
	project providers.Project
}

// nothing is the result of a method that has none.
type nothing struct{}

func invoke[T any](ctx context.Context, p remoteProvider, method string, call providerCall) (value T, err error) {
	tool := "provider." + p.name + "." + method
	if !slices.Contains(p.methods, method) {
		return value, &providers.ProviderError{Op: method, Cause: providers.Unsupported, Err: p.blame(fmt.Errorf("it has no tool %s", tool))}
	}
	call.Remote, call.Metadata = p.project.Remote, p.project.Metadata
	if call.Metadata == nil {
		call.Metadata = map[string]string{}
	}
	err = p.call(ctx, callTimeout, tool, call, func(result *mcp.CallToolResult) error {
		if _, void := any(value).(nothing); void {
			return nil
		}
		var answer providerResult[T]
		if err := convert(result.StructuredContent, &answer); err != nil || answer.Result == nil {
			return cmp.Or(err, errors.New("structuredContent.result is missing"))
		}
		value = *answer.Result
		return nil
	})
	if err == nil {
		return value, nil
	}
	cause := providers.Unavailable
	if refused, ok := errors.AsType[*refusal](err); ok {
		cause = cmp.Or(refused.Cause, providers.Refused)
	}
	return value, &providers.ProviderError{Op: method, Cause: cause, Err: err}
}

func (p remoteProvider) do(ctx context.Context, method, id, head, body string) error {
	_, err := invoke[nothing](ctx, p, method, providerCall{ID: id, Head: head, Proposal: providers.Proposal{Body: body}})
	return err
}

func (p remoteProvider) ClaimsRemote(ctx context.Context, project providers.Project) bool {
	p.project = project
	claims, _ := invoke[bool](ctx, p, "claims_remote", providerCall{}) // One that cannot say claims nothing.
	return claims
}

func (p remoteProvider) New(ctx context.Context, project providers.Project) (providers.CodeHostProvider, error) {
	p.project = project
	if slices.Contains(p.methods, "check") {
		if err := p.do(ctx, "check", "", "", ""); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p remoteProvider) CreateChangeRequest(ctx context.Context, proposal providers.Proposal) (providers.ChangeRequest, error) {
	const method = "create_change_request"
	created, err := invoke[providers.ChangeRequest](ctx, p, method, providerCall{Proposal: proposal})
	if err == nil && created.ID == "" {
		err = &providers.ProviderError{Op: method, Cause: providers.Refused, Err: p.blame(errors.New("structuredContent.result.id is missing"))}
	}
	return created, err
}

func (p remoteProvider) ReadDiff(ctx context.Context, id string) (string, error) {
	return invoke[string](ctx, p, "read_diff", providerCall{ID: id})
}

func (p remoteProvider) Comment(ctx context.Context, id, body string) error {
	return p.do(ctx, "comment", id, "", body)
}

func (p remoteProvider) Approve(ctx context.Context, id, head, body string) error {
	return p.do(ctx, "approve", id, head, body)
}

func (p remoteProvider) RequestChanges(ctx context.Context, id, head, body string) error {
	return p.do(ctx, "request_changes", id, head, body)
}

func (p remoteProvider) Merge(ctx context.Context, id, head string) (bool, error) {
	return invoke[bool](ctx, p, "merge", providerCall{ID: id, Head: head})
}

func (p remoteProvider) ReadDiscussion(ctx context.Context, id string) (providers.Discussion, error) {
	return invoke[providers.Discussion](ctx, p, "read_discussion", providerCall{ID: id})
}
