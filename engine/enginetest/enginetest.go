// Package enginetest sets up jobs on a real repository, with extensions that a test scripts.
package enginetest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/workspace"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/llm"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/extensions/predicates"
	"github.com/snodo-bot/snodo-bot/extensions/secrets"
	"github.com/snodo-bot/snodo-bot/protocol"
)

// World is a repository and all that jobs on it share. Its validator types are
// "judge", "tests" and "last", which waits for the tests.
type World struct {
	Dir  string
	Repo *workspace.Repo
	// Judge, Code and Answer play the validators, the coder and the model.
	Judge  func(extensions.Evaluation) (protocol.Result, error)
	Code   func(extensions.Assignment) (extensions.Work, error)
	Answer string

	t        *testing.T
	registry *extensions.Registry
	models   extensions.Models
	redactor *secrets.Redactor
	steps    sync.Map
	mu       sync.Mutex
	calls    map[string]int
}

// New commits the files to a new repository.
func New(t *testing.T, files map[string]string) *World {
	w := &World{t: t, Dir: t.TempDir(), registry: &extensions.Registry{}, calls: map[string]int{}}
	w.Git("init", "-q", "-b", "trunk")
	w.Commit("Begin", files)
	var err error
	w.Repo, err = workspace.New(t.TempDir()).OpenLocal(t.Context(), w.Dir)
	require.NoError(t, err)
	t.Cleanup(w.Repo.Close)

	model := llmtest.New(func(llmtest.Call) llmtest.Reply { w.count("model"); return llmtest.Say(w.Answer) })
	t.Cleanup(model.Close)
	w.models = llm.New(model.Getenv, nil).For(llm.Choice{Default: llmtest.Model})
	scanner := secrets.NewScanner()
	w.redactor = secrets.NewRedactor(scanner, llmtest.Key)
	w.registry.Judge = validator{w, extensions.Traits{AsksModel: true}}
	w.registry.DefaultCoder = func(string) string { return "scripted" }
	require.NoError(t, predicates.Register(w.registry, scanner))
	require.NoError(t, w.registry.Validators.Add(w.registry.Judge, "judge"))
	require.NoError(t, w.registry.Validators.Add(validator{w, extensions.Traits{RunsTests: true}}, "tests"))
	require.NoError(t, w.registry.Validators.Add(validator{w, extensions.Traits{AsksModel: true, AfterTests: true}}, "last"))
	require.NoError(t, w.registry.Coders.Add(w, "scripted"))
	w.Judge = func(extensions.Evaluation) (protocol.Result, error) {
		return protocol.Result{Severity: protocol.Pass}, nil
	}
	w.Code = func(extensions.Assignment) (extensions.Work, error) { return Write("fix.txt", "fixed\n"), nil }
	return w
}

// Write is work that writes one file.
func Write(path, content string) extensions.Work {
	return extensions.Work{Summary: "Wrote " + path + ".", Files: []extensions.FileEdit{{Path: path, Content: content}}}
}

// Git runs git in the repository.
func (w *World) Git(args ...string) string {
	command := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	command.Dir, command.Env = w.Dir, append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null")
	output, err := command.CombinedOutput()
	require.NoError(w.t, err, "%s", output)
	return strings.TrimSpace(string(output))
}

// Commit adds a commit to the current branch.
func (w *World) Commit(subject string, files map[string]string) string {
	for path, content := range files {
		path = filepath.Join(w.Dir, path)
		require.NoError(w.t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(w.t, os.WriteFile(path, []byte(content), 0o644))
	}
	w.Git("add", "-A")
	w.Git("commit", "-q", "--allow-empty", "-m", subject)
	return w.Git("rev-parse", "HEAD")
}

// Job is a job on the current commit. The protocol needs no id, name or initial mode; that is "work".
func (w *World) Job(id, rules string) *engine.Job {
	loaded, _, err := protocol.Load("protocol.yml", []byte("protocol_id: test\nname: Test\ninitial_mode: work\n"+rules), w.registry.Catalog())
	require.NoError(w.t, err)
	head, err := w.Repo.Fetch(w.t.Context(), "HEAD")
	require.NoError(w.t, err)
	return &engine.Job{
		ID: id, Task: extensions.Task{ID: "7", Text: "Fix the thing"}, Base: head, Head: head, Protocol: loaded, Repo: w.Repo,
		Environment: &workspace.Environment{Trusted: head}, Registry: w.registry, Models: w.models, Steps: w, Redact: w.redactor.String,
	}
}

// Calls counts the calls to each validator, the "coder" and the "model" since it was last asked.
func (w *World) Calls() map[string]int {
	w.mu.Lock()
	defer w.mu.Unlock()
	calls := w.calls
	w.calls = map[string]int{}
	return calls
}

func (w *World) count(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls[name]++
}

// Implement makes the world a coder.
func (w *World) Implement(_ context.Context, a extensions.Assignment) (extensions.Work, error) {
	w.count("coder")
	return w.Code(a)
}

// Load and Save make the world a store of steps.
func (w *World) Load(_ context.Context, key string) ([]byte, error) {
	stored, _ := w.steps.Load(key)
	result, _ := stored.([]byte)
	return result, nil
}

// Save keeps a step in memory.
func (w *World) Save(_ context.Context, key string, result []byte) error {
	w.steps.Store(key, result)
	return nil
}

type validator struct {
	w      *World
	traits extensions.Traits
}

func (v validator) Traits() extensions.Traits { return v.traits }

func (v validator) Validate(_ context.Context, e extensions.Evaluation) (protocol.Result, error) {
	v.w.count(e.Validator.ID)
	return v.w.Judge(e)
}
