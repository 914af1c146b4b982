package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
)

const (
	validatorTimeout = 5 * time.Minute
	callTimeout      = 30 * time.Second
)

type remoteValidator struct {
	*program
	tool string
}

func (v remoteValidator) Validate(ctx context.Context, e extensions.Evaluation) (protocol.Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	code, release, err := lend(ctx, e.Workspace, e.Change)
	if err != nil {
		return protocol.Result{}, err
	}
	defer release()
	var answer verdict
	err = v.call(ctx, validatorTimeout, v.tool, validatorCall{
		subject: code, Spec: e.Task.Text, Task: e.Task, Phase: e.Phase, Mode: e.Mode.ID,
		Criteria: list(e.Validator.Criteria), Options: e.Validator.Tooling,
		Validator: e.Validator, Protocol: e.Protocol, Modules: e.Modules,
		Relay: openRelay(ctx, e.Model, serveOnLoopback),
	}, func(result *mcp.CallToolResult) error {
		err := convert(result.StructuredContent, &answer)
		if err == nil && !answer.Severity.Valid() {
			err = fmt.Errorf("structuredContent.severity is %.40q, not pass, warn or blocker", answer.Severity)
		}
		return err
	})
	if err != nil {
		return protocol.Result{}, err
	}
	return protocol.Result{Severity: answer.Severity, Justification: answer.Justification, Findings: answer.Findings}, nil
}

type remotePredicate struct {
	*program
	tool string
}

func (p remotePredicate) Evaluate(ctx context.Context, q extensions.Question) (extensions.Answer, error) {
	code, release, err := lend(ctx, q.Workspace, q.Change)
	if err != nil {
		return extensions.Answer{}, err
	}
	defer release()
	var answer struct {
		extensions.Answer
		Passed *bool `json:"passed"`
	}
	call := predicateCall{subject: code, Phase: q.Phase, Mode: q.Mode.ID, Params: q.Params, Module: q.Module}
	err = p.call(ctx, callTimeout, p.tool, call, func(result *mcp.CallToolResult) error {
		err := convert(result.StructuredContent, &answer)
		if err == nil && answer.Passed == nil {
			err = errors.New("structuredContent.passed is missing")
		}
		return err
	})
	if err != nil {
		return extensions.Answer{}, err
	}
	answer.Answer.Passed = *answer.Passed
	return answer.Answer, nil
}

type remoteTool struct {
	*program
	definition extensions.ToolDefinition
	schema     toolSchema
}

func addTool(r *extensions.Registry, p *program, listed *mcp.Tool) error {
	tool := remoteTool{program: p, definition: extensions.ToolDefinition{Name: listed.Name, Description: listed.Description}}
	if err := cmp.Or(convert(listed.InputSchema, &tool.definition.Parameters), convert(listed.InputSchema, &tool.schema)); err != nil {
		return fmt.Errorf("its inputSchema is unusable: %w", err)
	}
	if listed.InputSchema == nil {
		tool.definition.Parameters = json.RawMessage(anyObject)
	}
	// MCP allows dots in a name, and the model vendors do not.
	return r.Tools.Add(tool, strings.ReplaceAll(listed.Name, ".", "_"))
}

func (t remoteTool) Definition() extensions.ToolDefinition { return t.definition }

// Call adds the context to the judge's arguments where the tool's schema leaves
// room for it, so that a server that knows nothing of us works as it is.
func (t remoteTool) Call(ctx context.Context, use extensions.ToolUse) (text string, err error) {
	var arguments object
	if len(use.Arguments) > 0 && json.Unmarshal(use.Arguments, &arguments) != nil {
		return "", errors.New("the arguments must be a JSON object")
	}
	if arguments == nil {
		arguments = object{}
	}
	if string(t.schema.AdditionalProperties) != "false" {
		code, release, err := lend(ctx, use.Workspace, use.Change)
		if err != nil {
			return "", err
		}
		defer release()
		var added object
		if err := convert(toolContext{code, use.Task.Text, use.ValidatorID, use.Options}, &added); err != nil {
			return "", err
		}
		for name, value := range added {
			if t.schema.Properties[name] == nil {
				arguments[name] = value
			}
		}
	}
	err = t.call(ctx, callTimeout, t.definition.Name, arguments, func(result *mcp.CallToolResult) error {
		if text = textOf(result); text != "" || result.StructuredContent == nil {
			return nil
		}
		structured, err := json.Marshal(result.StructuredContent)
		text = string(structured)
		return err
	})
	return text, err
}

// lend puts the code and its diff where a plugin can read them. The checkout is
// the call's own, so what a plugin writes there reaches nobody.
func lend(ctx context.Context, workspace extensions.Workspace, change extensions.Change) (code subject, release func(), err error) {
	checkout, err := workspace.Checkout(ctx)
	if err != nil {
		return code, nil, err
	}
	diff, err := os.CreateTemp("", "snodo-*.diff")
	if err != nil {
		return code, nil, errors.Join(err, checkout.Close())
	}
	release = func() { _ = errors.Join(os.Remove(diff.Name()), checkout.Close()) }
	_, err = diff.WriteString(change.String())
	if err = errors.Join(err, diff.Close()); err != nil {
		release()
		return code, nil, err
	}
	code = subject{Workspace: checkout.Dir(), DiffPath: diff.Name(), ChangedFiles: change.Paths(), Changes: []changedFile{}}
	for _, file := range change {
		code.Changes = append(code.Changes, changedFile{file.Path, file.OldPath, file.Created, file.Deleted, file.Opaque, len(file.Patch)})
	}
	return code, release, nil
}

// openRelay serves the model until ctx ends.
func openRelay(ctx context.Context, model extensions.Model, serve func(context.Context, http.Handler) (string, error)) relay {
	if model == nil {
		return relay{Error: "this call has no model"}
	}
	opened, err := model.Relay(ctx)
	var url string
	if err == nil {
		url, err = serve(ctx, opened.Handler)
	}
	if err != nil {
		return relay{Error: err.Error()}
	}
	return relay{URL: url, Token: opened.Token, Vendor: opened.Vendor, Model: opened.Model}
}

func serveOnLoopback(ctx context.Context, handler http.Handler) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
	return "http://" + listener.Addr().String(), nil
}
