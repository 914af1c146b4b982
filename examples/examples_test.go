package examples_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/extensionstest"
	"github.com/snodo-bot/snodo-bot/extensions/llm"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/extensions/plugin"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
)

// install runs go install into a folder.
func install(t *testing.T, dir, packages string) {
	command := exec.Command("go", "install", "-buildvcs=false", "-ldflags=-s -w", packages)
	command.Env = append(os.Environ(), "GOBIN="+dir)
	output, err := command.CombinedOutput()
	require.NoError(t, err, string(output))
}

// decide says yes to a question whose text is in the input.
func decide(w http.ResponseWriter, r *http.Request) {
	var asked struct {
		Questions []string
		Input     string
	}
	_ = json.NewDecoder(r.Body).Decode(&asked)
	var answers []bool
	for _, question := range asked.Questions {
		answers = append(answers, strings.Contains(asked.Input, strings.TrimSuffix(question, "?")))
	}
	_ = json.NewEncoder(w).Encode(map[string][]bool{"answers": answers})
}

func TestSlowPlugins(t *testing.T) {
	testenv.Slow(t)
	testenv.Program(t, "python3")
	dir, ctx := t.TempDir(), t.Context()
	install(t, dir, "./snodo-...")
	require.NoError(t, os.Symlink(filepath.Join(testenv.Root(t), "examples/snodo-max-size/snodo-max-size"), dir+"/snodo-max-size"))
	service := httptest.NewServer(http.HandlerFunc(decide))
	defer service.Close()
	t.Setenv("SNODO_PLUGIN_DECISION_URL", service.URL)
	t.Setenv("SNODO_PLUGIN_FOLDER", t.TempDir())
	var r extensions.Registry
	defer plugin.Load(ctx, dir, &r).Close()
	require.Empty(t, r.Plugins.Failed())
	require.Len(t, r.Plugins.Names(), 6)

	before, after := extensionstest.Files{"a.sql": "one\ntwo\n", "gone": ""}, extensionstest.Files{"a.sql": "one\nDROP\nthree\n"}
	change, workspace, mode := extensionstest.Change(t, before, after), extensionstest.Workspace(t, after), &protocol.Mode{}

	t.Run("validator", func(t *testing.T) {
		for task, want := range map[string]protocol.Severity{
			"Add a flag. ACCEPTANCE: it is listed":         protocol.Pass,
			"Add a flag\r\n## Acceptance criteria\r\n- ok": protocol.Pass,
			"Speed up the acceptance tests":                protocol.Warn,
		} {
			result, err := r.Validators.Installed()["hello_acceptance"].Validate(ctx, extensions.Evaluation{
				Validator: &protocol.Validator{}, Mode: mode, Task: extensions.Task{Text: task}, Workspace: workspace,
			})
			require.NoError(t, err)
			assert.Equal(t, want, result.Severity, task)
		}
	})
	t.Run("counting tool", func(t *testing.T) {
		for options, want := range map[protocol.Options]string{"": "within the limit of 400", `{"max_lines": 2}`: "over the limit of 2"} {
			text, err := r.Tools.Installed()["count_diff_lines"].Call(ctx, extensions.ToolUse{Options: options, Change: change, Workspace: workspace})
			require.NoError(t, err)
			assert.Equal(t, "3 lines changed, "+want, text)
		}
	})
	t.Run("decision tool", func(t *testing.T) {
		use := extensions.ToolUse{Arguments: []byte(`{"questions": ["DROP?", "GRANT?"]}`), Change: change, Workspace: workspace}
		text, err := r.Tools.Installed()["ask_about_diff"].Call(ctx, use)
		require.NoError(t, err)
		assert.Equal(t, "DROP? yes\nGRANT? no\n", text)
	})
	t.Run("predicate", func(t *testing.T) {
		for limit, passes := range map[int]bool{14: false, 15: true} {
			params := protocol.Options(fmt.Sprintf(`{"max_bytes": %d}`, limit))
			answer, err := r.Predicates.Installed()["max_file_size"].Evaluate(ctx, extensions.Question{Mode: mode, Params: params, Change: change, Workspace: workspace})
			require.NoError(t, err)
			assert.Equal(t, passes, answer.Passed, answer)
		}
	})
	t.Run("coder", func(t *testing.T) {
		server := llmtest.New(llmtest.Turns(llmtest.Say("New page")))
		defer server.Close()
		model, _ := llm.New(server.Getenv, nil).For(llm.Choice{Default: llmtest.Model}).Open(extensions.Coding, "", &extensionstest.Meter{})
		work, err := r.Coders.Installed()["one_page"].Implement(ctx, extensions.Assignment{
			Config: `{"page": "faq.md"}`, Checkout: extensionstest.Checkout(t, extensionstest.Files{"faq.md": "Old page"}), Model: model, Progress: func(string) {},
		})
		require.NoError(t, err)
		assert.Equal(t, []extensions.FileEdit{{Path: "faq.md", Content: "New page"}}, work.Files)
		assert.Contains(t, server.Calls()[0].Text(), "Old page")
	})
	t.Run("provider", func(t *testing.T) {
		resolved, err := providers.Resolve(ctx, r.Providers.Installed(), "", providers.Project{Remote: "git@git.example.test:acme/app.git"})
		require.NoError(t, err)
		host := resolved.Provider
		created, err := host.CreateChangeRequest(ctx, providers.Proposal{Branch: "task/1", Base: "main", Title: "Add a flag", Body: "Why."})
		require.NoError(t, err)
		require.NoError(t, host.Comment(ctx, created.ID, "A remark"))
		require.NoError(t, host.RequestChanges(ctx, created.ID, "abc", "Not yet"))
		require.NoError(t, host.Approve(ctx, created.ID, "def", "Good"))
		discussion, err := host.ReadDiscussion(ctx, created.ID)
		require.NoError(t, err)
		assert.Regexp(t, "(?s)Add a flag.*Why.*A remark.*requested on abc. Not yet.*Approved def. Good", discussion.Comments[0].Body)
		assert.True(t, providers.Is(host.Comment(ctx, "other", ""), providers.NotFound))
		_, err = host.Merge(ctx, created.ID, "def")
		assert.True(t, providers.Is(err, providers.Unsupported))
	})
}
