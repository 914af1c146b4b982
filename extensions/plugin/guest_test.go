package plugin_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/plugin"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
)

// TestMain lets the test binary be the plugins too.
func TestMain(m *testing.M) {
	switch os.Getenv("TEST_GUEST") {
	case "go":
		plugin.Serve(func(r *extensions.Registry) error {
			fmt.Println("a stray print must not reach the wire")
			return errors.Join(
				r.Validators.Add(guest{}, "echo", "echo_too"), r.Predicates.Add(guest{}, "echo"), r.Coders.Add(guest{}, "echo"),
				r.Tools.Add(guest{}, "echo"), r.Providers.Add(factory{providers.Hosts{"git.example.test"}}, "echo"),
			)
		})
	case "raw":
		serveRaw(os.Args[1:])
	default:
		os.Exit(m.Run())
	}
}

// guest answers with what it was given.
type guest struct{}

type seen struct {
	Task      extensions.Task
	Mode      string
	Options   protocol.Options
	Change    extensions.Change
	File      string
	Model     string
	Arguments json.RawMessage
	Env       []string
}

func (s seen) String() string {
	encoded, _ := json.Marshal(s)
	return string(encoded)
}

func read(files fs.FS) string {
	content, _ := fs.ReadFile(files, "a.txt")
	return string(content)
}

func ask(ctx context.Context, model extensions.Model) (string, error) {
	response, err := model.Complete(ctx, extensions.Request{Messages: []extensions.Message{{Text: "ping"}}})
	return response.Text, err
}

func (guest) Validate(ctx context.Context, e extensions.Evaluation) (protocol.Result, error) {
	if e.Task.Text == "nothing" {
		return protocol.Result{Severity: protocol.Pass}, nil
	}
	answer, err := ask(ctx, e.Model)
	saw := seen{Task: e.Task, Mode: e.Mode.Name, Options: e.Validator.Tooling, Change: e.Change, File: read(e.Workspace), Model: answer, Env: os.Environ()}
	return protocol.Result{Severity: protocol.Warn, Justification: saw.String(), Findings: []protocol.Finding{{Path: "a.txt", Line: 1}}, Skipped: true}, err
}

func (guest) Evaluate(_ context.Context, q extensions.Question) (extensions.Answer, error) {
	saw := seen{Mode: q.Mode.ID, Options: q.Params, Change: q.Change, File: read(q.Workspace)}
	return extensions.Answer{Passed: q.Phase == extensions.Governance, Justification: saw.String(), Evidence: []string{"a.txt"}}, nil
}

func (guest) Definition() extensions.ToolDefinition {
	return extensions.ToolDefinition{Description: "Echo.", Parameters: []byte(`{"type":"object","properties":{"n":{}},"additionalProperties":false}`)}
}

func (guest) Call(_ context.Context, use extensions.ToolUse) (string, error) {
	return seen{Task: use.Task, Options: use.Options, Change: use.Change, File: read(use.Workspace), Arguments: use.Arguments}.String(), nil
}

func (guest) Implement(ctx context.Context, a extensions.Assignment) (extensions.Work, error) {
	if a.Task.Text == "hang" {
		time.Sleep(time.Hour)
	}
	a.Progress("working on " + a.JobID)
	answer, askErr := ask(ctx, a.Model)
	found, searchErr := a.Checkout.Search(ctx, "af.er", "", 5)
	paths, pathsErr := a.Checkout.Paths(ctx)
	return extensions.Work{Summary: fmt.Sprint(answer, found, paths), Files: []extensions.FileEdit{{Path: "a.txt", Action: "delete"}}},
		errors.Join(askErr, searchErr, pathsErr, a.Checkout.WriteFile("new/b.txt", []byte(a.Task.Text)))
}

type factory struct{ providers.Hosts }

func (factory) New(_ context.Context, project providers.Project) (providers.CodeHostProvider, error) {
	if project.Metadata["team"] == "" {
		return nil, errors.New("name a team")
	}
	return host{}, nil
}

type host struct{ providers.CodeHostProvider }

func (host) ReadDiff(_ context.Context, id string) (string, error) { return "diff of " + id, nil }

func (host) Merge(_ context.Context, _, head string) (bool, error) {
	if head != "abc" {
		return false, &providers.ProviderError{Op: "merge", Cause: providers.Conflict, Err: errors.New("the head has moved")}
	}
	return true, nil
}

// serveRaw is a plugin with no SDK, which misbehaves as its task says.
func serveRaw(tools []string) {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var request struct {
			ID     json.RawMessage
			Method string
			Params struct{ Arguments json.RawMessage }
		}
		if json.Unmarshal(lines.Bytes(), &request) != nil || request.ID == nil {
			continue
		}
		result := `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"raw","version":"1"}}`
		switch request.Method {
		case "tools/list":
			var listed []string
			for _, tool := range tools {
				listed = append(listed, fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object","additionalProperties":%t}}`, tool, tool != "strict"))
			}
			result = `{"tools":[` + strings.Join(listed, ",") + `]}`
		case "tools/call":
			result = misbehave(request.Params.Arguments)
		}
		fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", request.ID, result)
	}
}

func misbehave(arguments json.RawMessage) string {
	var call struct{ Spec string }
	_ = json.Unmarshal(arguments, &call)
	switch call.Spec {
	case "":
		return fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, arguments)
	case "crash":
		fmt.Fprint(os.Stderr, "out of cheese")
		os.Exit(3)
	case "hang":
		_ = os.WriteFile(".hanging", nil, 0o644)
		time.Sleep(time.Hour)
	case "flood":
		for fmt.Print(`"`); ; {
			fmt.Print(strings.Repeat("x", 1<<16))
		}
	case "chatter":
		for {
			fmt.Printf(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":%q}}`+"\n", strings.Repeat("x", 1<<16))
		}
	case "prose":
		fmt.Println("All is well!")
	case "behave":
		return fmt.Sprintf(`{"content":[],"structuredContent":{"severity":"pass","justification":"%d"}}`, os.Getpid())
	}
	return call.Spec
}
