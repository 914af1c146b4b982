package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/internal/workdir"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
)

const anyObject = `{"type":"object"}`

// Serve is a plugin's whole main function. It offers what register adds until
// the bot hangs up, and exits the program on failure.
func Serve(register func(*extensions.Registry) error) {
	// Whatever the plugin prints must stay off the wire.
	transport := &mcp.IOTransport{Reader: os.Stdin, Writer: os.Stdout}
	os.Stdout = os.Stderr
	var r extensions.Registry
	err := register(&r)
	if err == nil {
		err = serve(&r, transport)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func serve(r *extensions.Registry, transport mcp.Transport) error {
	server := mcp.NewServer(&mcp.Implementation{Name: filepath.Base(os.Args[0]), Version: "1"}, nil)
	for name, validator := range r.Validators.Installed() {
		serveValidator(server, name, validator)
	}
	for name, predicate := range r.Predicates.Installed() {
		servePredicate(server, name, predicate)
	}
	for name, coder := range r.Coders.Installed() {
		serveCoder(server, name, coder)
	}
	for name, factory := range r.Providers.Installed() {
		serveProvider(server, name, factory)
	}
	for name, tool := range r.Tools.Installed() {
		if err := serveTool(server, name, tool); err != nil {
			return fmt.Errorf("the parameters of tool %s: %w", name, err)
		}
	}
	return server.Run(context.Background(), transport)
}

// handle offers a function as a tool. A string that it returns is text, and
// anything else is structured content.
func handle[Call any](server *mcp.Server, tool mcp.Tool, answer func(context.Context, Call, *mcp.CallToolRequest) (any, error)) {
	tool.Meta = mcp.Meta{onDemand: true}
	if tool.InputSchema == nil {
		tool.InputSchema = json.RawMessage(anyObject)
	}
	server.AddTool(&tool, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var call Call
		if err := json.Unmarshal(request.Params.Arguments, &call); err != nil {
			return nil, err
		}
		value, err := answer(ctx, call, request)
		result := &mcp.CallToolResult{}
		if err != nil {
			result.SetError(err)
			if failure, ok := errors.AsType[*providers.ProviderError](err); ok {
				result.StructuredContent = refusal{Cause: failure.Cause}
			}
		} else if text, ok := value.(string); ok {
			result.Content = []mcp.Content{&mcp.TextContent{Text: text}}
		} else {
			result.StructuredContent = value
		}
		return result, nil
	})
}

func serveValidator(server *mcp.Server, name string, validator extensions.Validator) {
	handle(server, mcp.Tool{Name: "validator." + name}, func(ctx context.Context, call validatorCall, _ *mcp.CallToolRequest) (any, error) {
		return call.borrow(ctx, func(workspace extensions.Workspace, change extensions.Change) (any, error) {
			mode := &protocol.Mode{ID: call.Mode}
			for _, declared := range cmp.Or(call.Protocol, &protocol.Protocol{}).Modes {
				if declared.ID == call.Mode {
					mode = &declared
				}
			}
			result, err := validator.Validate(ctx, extensions.Evaluation{
				Validator: call.Validator, Phase: call.Phase, Protocol: call.Protocol, Mode: mode, Modules: call.Modules,
				Task: call.Task, Change: change, Workspace: workspace, Model: call.Relay,
			})
			if err == nil && result.Error {
				err = errors.New(result.Justification)
			}
			return verdict{result.Severity, result.Justification, result.Findings}, err
		})
	})
}

func servePredicate(server *mcp.Server, name string, predicate extensions.Predicate) {
	handle(server, mcp.Tool{Name: "predicate." + name}, func(ctx context.Context, call predicateCall, _ *mcp.CallToolRequest) (any, error) {
		return call.borrow(ctx, func(workspace extensions.Workspace, change extensions.Change) (any, error) {
			return predicate.Evaluate(ctx, extensions.Question{
				Phase: call.Phase, Mode: &protocol.Mode{ID: call.Mode}, Params: call.Params, Module: call.Module, Change: change, Workspace: workspace,
			})
		})
	})
}

func serveCoder(server *mcp.Server, name string, coder extensions.Coder) {
	handle(server, mcp.Tool{Name: "coder." + name}, func(ctx context.Context, call coderCall, request *mcp.CallToolRequest) (any, error) {
		checkout, err := workdir.Open(call.Workspace)
		if err != nil {
			return nil, err
		}
		defer checkout.Close()
		return coder.Implement(ctx, extensions.Assignment{
			JobID: call.JobID, Task: call.Task, Constraints: call.Constraints, Instructions: call.Instructions,
			Feedback: call.Feedback, Config: call.Config, Checkout: checkout, Model: call.Relay,
			// The constraints name the protected paths, and the engine enforces them.
			Protected: func(string) bool { return false },
			Progress: func(line string) {
				_ = request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: request.Params.GetProgressToken(), Message: line})
			},
		})
	})
}

// serveTool parts the judge's arguments from the context that came among them.
func serveTool(server *mcp.Server, name string, tool extensions.Tool) error {
	definition := tool.Definition()
	parameters := []byte(cmp.Or(string(definition.Parameters), anyObject))
	var offered, contextKeys object
	var schema toolSchema
	if err := errors.Join(json.Unmarshal(parameters, &offered), json.Unmarshal(parameters, &schema), convert(toolContext{}, &contextKeys)); err != nil {
		return err
	}
	delete(offered, "additionalProperties")
	for key := range schema.Properties {
		if contextKeys[key] != nil {
			return fmt.Errorf("the name %q is kept for the call's context", key)
		}
	}
	listed := mcp.Tool{Name: name, Description: definition.Description, InputSchema: offered}
	handle(server, listed, func(ctx context.Context, arguments object, _ *mcp.CallToolRequest) (any, error) {
		added := object{}
		for key := range contextKeys {
			added[key] = arguments[key]
			delete(arguments, key)
		}
		var call toolContext
		var use extensions.ToolUse
		if err := errors.Join(convert(added, &call), convert(arguments, &use.Arguments)); err != nil {
			return nil, err
		}
		use.Options, use.ValidatorID, use.Task.Text = call.Options, call.ValidatorID, call.Spec
		return call.borrow(ctx, func(workspace extensions.Workspace, change extensions.Change) (any, error) {
			use.Workspace, use.Change = workspace, change
			return tool.Call(ctx, use)
		})
	})
	return nil
}

func serveProvider(server *mcp.Server, name string, factory providers.Factory) {
	methods := []string{"claims_remote", "check", "create_change_request", "read_diff", "comment", "approve", "request_changes", "merge", "read_discussion"}
	for _, method := range methods {
		handle(server, mcp.Tool{Name: "provider." + name + "." + method}, func(ctx context.Context, call providerCall, _ *mcp.CallToolRequest) (any, error) {
			value, err := dispatch(ctx, factory, method, call)
			return providerResult[any]{&value}, err
		})
	}
}

func dispatch(ctx context.Context, factory providers.Factory, method string, call providerCall) (any, error) {
	project := providers.Project{Remote: call.Remote, Metadata: call.Metadata, Getenv: os.Getenv}
	if method == "claims_remote" {
		return factory.ClaimsRemote(ctx, project), nil
	}
	provider, err := factory.New(ctx, project)
	if err != nil {
		return nil, err
	}
	switch method {
	case "create_change_request":
		return provider.CreateChangeRequest(ctx, call.Proposal)
	case "read_diff":
		return provider.ReadDiff(ctx, call.ID)
	case "comment":
		return nil, provider.Comment(ctx, call.ID, call.Body)
	case "approve":
		return nil, provider.Approve(ctx, call.ID, call.Head, call.Body)
	case "request_changes":
		return nil, provider.RequestChanges(ctx, call.ID, call.Head, call.Body)
	case "merge":
		return provider.Merge(ctx, call.ID, call.Head)
	case "read_discussion":
		return provider.ReadDiscussion(ctx, call.ID)
	default: // check asks only whether the provider can be made.
		return nil, nil
	}
}
