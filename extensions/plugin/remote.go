package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/internal/workdir"
	"github.com/snodo-bot/snodo-bot/protocol"
)

const (
	validatorTimeout = 5 * time.Minute
	callTimeout      = 30 * time.Second
)

// offer is one of a program's tools.
type offer struct {
	*program
	tool *mcp.Tool
}

type remoteValidator struct{ offer }

func (v remoteValidator) Validate(ctx context.Context, e extensions.Evaluation) (protocol.Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var answer verdict
	read := func(result *mcp.CallToolResult) error {
		err := convert(result.StructuredContent, &answer)
		if err == nil && !answer.Severity.Valid() {
			err = fmt.Errorf("structuredContent.severity is %.40q, not pass, warn or blocker", answer.Severity)
		}
		return err
	}
	err := v.lend(ctx, e.Workspace, e.Change, func(code subject) error {
		return v.call(ctx, validatorTimeout, v.tool.Name, validatorCall{
			subject: code, Spec: e.Task.Text, Task: e.Task, Phase: e.Phase, Mode: e.Mode.ID,
			Criteria: list(e.Validator.Criteria), Options: e.Validator.Tooling,
			Validator: e.Validator, Protocol: e.Protocol, Modules: e.Modules,
			Relay: openRelay(ctx, e.Model, workdir.Listen),
		}, read)
	})
	if err != nil {
		return protocol.Result{}, err
	}
	return protocol.Result{Severity: answer.Severity, Justification: answer.Justification, Findings: answer.Findings}, nil
}

type remotePredicate struct{ offer }

func (p remotePredicate) Evaluate(ctx context.Context, q extensions.Question) (extensions.Answer, error) {
	var answer struct {
		extensions.Answer
		Passed *bool `json:"passed"`
	}
	read := func(result *mcp.CallToolResult) error {
		err := convert(result.StructuredContent, &answer)
		if err == nil && answer.Passed == nil {
			err = errors.New("structuredContent.passed is missing")
		}
		return err
	}
	err := p.lend(ctx, q.Workspace, q.Change, func(code subject) error {
		return p.call(ctx, callTimeout, p.tool.Name, predicateCall{code, q.Phase, q.Mode.ID, q.Params, q.Module}, read)
	})
	if err != nil {
		return extensions.Answer{}, err
	}
	answer.Answer.Passed = *answer.Passed
	return answer.Answer, nil
}

type remoteTool struct {
	offer
	definition extensions.ToolDefinition
	schema     toolSchema
}

func addTool(r *extensions.Registry, p *program, listed *mcp.Tool) error {
	tool := remoteTool{offer: offer{p, listed}, definition: extensions.ToolDefinition{Name: listed.Name, Description: listed.Description}}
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
	read := func(result *mcp.CallToolResult) error {
		if text = textOf(result); text != "" || result.StructuredContent == nil {
			return nil
		}
		structured, err := json.Marshal(result.StructuredContent)
		text = string(structured)
		return err
	}
	if string(t.schema.AdditionalProperties) == "false" {
		err = t.call(ctx, callTimeout, t.tool.Name, arguments, read)
		return text, err
	}
	err = t.lend(ctx, use.Workspace, use.Change, func(code subject) error {
		var added object
		if err := convert(toolContext{code, use.Task.Text, use.ValidatorID, use.Options}, &added); err != nil {
			return err
		}
		for name, value := range added {
			if t.schema.Properties[name] == nil {
				arguments[name] = value
			}
		}
		return t.call(ctx, callTimeout, t.tool.Name, arguments, read)
	})
	return text, err
}
