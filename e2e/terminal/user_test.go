// Package terminal_test uses the built program as a person at a terminal does.
package terminal_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
)

const task = "Add a note\nWRITE note.txt: hello"

// user is a person in a working copy, with a scripted model and no git identity.
type user struct {
	rig.Clone
	t     *testing.T
	env   []string
	model *llmtest.Server
}

// newUser's repository has the rig's protocol, with more at its end.
func newUser(t *testing.T, more string) user {
	return userOf(t, rig.NewRepository(t, rig.Files(rig.Protocol+more)), rig.Script)
}

func userOf(t *testing.T, clone rig.Clone, script func(llmtest.Call) llmtest.Reply, env ...string) user {
	model := llmtest.New(script)
	t.Cleanup(model.Close)
	return user{clone, t, rig.Environ(t, slices.Concat(model.Env(), env)...), model}
}

// in is the same person in another folder.
func (u user) in(dir string) user {
	u.Dir = dir
	return u
}

// says runs a command, and wants the exit code and the words in its output.
func (u user) says(code int, words string, args ...string) rig.Exit {
	u.t.Helper()
	exit := rig.Run(u.t, u.Dir, u.env, args...)
	require.Equal(u.t, code, exit.Code, "%q\n%s%s", args, exit.Stderr, exit.Stdout)
	require.Contains(u.t, exit.Stderr+exit.Stdout, words)
	return exit
}

// decode runs a command with --json, whose output must be one JSON value and no more.
func decode[T any](u user, code int, args ...string) (result T) {
	u.t.Helper()
	exit := u.says(code, "", append(args, "--json")...)
	require.NoError(u.t, json.Unmarshal([]byte(exit.Stdout), &result), exit.Stdout)
	return result
}

type result struct {
	Outcome, Headline string
	engine.Record
}

func (u user) run(code int, args ...string) result {
	u.t.Helper()
	return decode[result](u, code, append([]string{"run"}, args...)...)
}

func (u user) write(path, content string) string {
	u.t.Helper()
	path = filepath.Join(u.Dir, path)
	require.NoError(u.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(u.t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(data)
}

// withRemote gives the user a bare origin that is on no code host.
func (u user) withRemote() (origin user) {
	origin = u.in(u.t.TempDir())
	origin.Git("init", "-q", "--bare")
	u.Git("remote", "add", "origin", origin.Dir)
	u.Git("push", "-q", "origin", "trunk")
	return origin
}

func (u user) coderCalls() int {
	return len(slices.DeleteFunc(u.model.Calls(), func(call llmtest.Call) bool { return !rig.IsCoder(call) }))
}

func (u user) modelSaw(words string) bool {
	return slices.ContainsFunc(u.model.Calls(), func(call llmtest.Call) bool { return strings.Contains(call.Text(), words) })
}
