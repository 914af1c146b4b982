package rig

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/gitea"
	"github.com/snodo-bot/snodo-bot/providers/gitea/giteatest"
	"github.com/snodo-bot/snodo-bot/providers/github"
	"github.com/snodo-bot/snodo-bot/providers/github/githubtest"
	"github.com/snodo-bot/snodo-bot/providers/gitlab"
	"github.com/snodo-bot/snodo-bot/providers/gitlab/gitlabtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

// World is a repository on a host, a server that serves it, and their model.
type World struct {
	stage.Repo
	Host   stage.Host
	Server *Server
	Model  *llmtest.Server

	t      testing.TB
	script atomic.Pointer[func(llmtest.Call) llmtest.Reply]
}

// NewWorld starts a server with these further settings, for this repository alone.
func NewWorld(t testing.TB, host stage.Host, files map[string]string, env ...string) *World {
	t.Helper()
	w := &World{t: t, Host: host, Repo: host.NewRepo(t, files)}
	w.Play(Script)
	w.Model = llmtest.New(func(call llmtest.Call) llmtest.Reply { return (*w.script.Load())(call) })
	t.Cleanup(w.Model.Close)
	w.Server = Serve(t, slices.Concat(host.ServerEnv(), w.Model.Env(), []string{"SNODO_ALLOW=" + w.Ref().Path}, env)...)
	w.SendWebhooks(w.Server.URL + "/webhooks/" + host.Name())
	return w
}

// With is the same server and model with another repository. Its script is still played on w.
func (w *World) With(host stage.Host, repo stage.Repo) *World {
	return &World{t: w.t, Host: host, Repo: repo, Server: w.Server, Model: w.Model}
}

// Play replaces the model's script.
func (w *World) Play(script func(llmtest.Call) llmtest.Reply) { w.script.Store(&script) }

// HoldCoder keeps the coder's first reply back. It returns ways to wait for the call and to let it go.
func (w *World) HoldCoder() (called, release func()) {
	var arrived atomic.Bool
	hold := make(chan struct{})
	w.Play(func(call llmtest.Call) llmtest.Reply {
		reply := Script(call)
		if IsCoder(call) {
			reply.Wait = hold
			arrived.Store(true)
		}
		return reply
	})
	return func() { Eventually(w.t, "the coder", arrived.Load) }, func() { close(hold) }
}

// CoderCalls counts the attempts that the coder has begun.
func (w *World) CoderCalls() int {
	return len(slices.DeleteFunc(w.Model.Calls(), func(call llmtest.Call) bool { return !IsCoder(call) || call.Turn() > 1 }))
}

// Clone is a working copy of the person's.
func (w *World) Clone(who stage.Person) Clone { return NewClone(w.t, w.GitURL(who)) }

// Ask has the writer open an issue and label it.
func (w *World) Ask(title, body string) providers.Thread {
	issue := w.OpenIssue(stage.Writer, title, body)
	w.Label(stage.Writer, issue, providers.Name)
	return issue
}

// Said is what the bot has said in a thread.
func (w *World) Said(thread providers.Thread) (said []string) {
	for _, comment := range w.Comments(thread) {
		if !slices.Contains([]stage.Person{stage.Maintainer, stage.Writer, stage.Colleague, stage.Reader}, stage.Person(comment.Author.Login)) {
			said = append(said, comment.Body)
		}
	}
	return said
}

// Hear waits until the bot has said the words in a thread, and returns that comment.
func (w *World) Hear(thread providers.Thread, words string) (comment string) {
	w.t.Helper()
	var said []string
	defer func() {
		if comment == "" {
			w.t.Logf("the bot said:\n%s", strings.Join(said, "\n-----\n"))
		}
	}()
	Eventually(w.t, "the bot to say "+words, func() bool {
		said = w.Said(thread)
		for _, body := range said {
			if strings.Contains(body, words) {
				comment = body
			}
		}
		return comment != ""
	})
	return comment
}

// Change is the repository's one change request, as it is now.
func (w *World) Change() (providers.ChangeRequest, providers.Thread) {
	w.t.Helper()
	changes := w.Changes()
	require.Len(w.t, changes, 1)
	return changes[0], providers.Thread{ID: changes[0].ID, Change: true}
}

// AwaitCheck waits until a commit's check is in the state, with the words in its title.
// Waiting and running count as one, as they do on most hosts.
func (w *World) AwaitCheck(commit string, state providers.CheckState, words string) (check providers.Check) {
	w.t.Helper()
	matches := func() bool {
		pending := state == providers.CheckWaiting && check.State == providers.CheckRunning
		return (check.State == state || pending) && strings.Contains(check.Title, words)
	}
	defer func() {
		if !matches() {
			w.t.Logf("the check is %+v", check)
		}
	}()
	Eventually(w.t, "a check that is "+string(state)+": "+words, func() bool { check = w.Check(commit); return matches() })
	return check
}

// Settle waits until the server has done all that it has been sent.
func (w *World) Settle() {
	w.t.Helper()
	Eventually(w.t, "the server to be idle", w.Server.Idle)
}

// API reads the repository with the bot's own account, for what a stage does not show.
func (w *World) API() providers.Host {
	var connection providers.Connection
	var err error
	switch host := w.Host.(type) {
	case *githubtest.Server:
		connection, err = github.Connect(host.Account())
	case *gitlabtest.Server:
		connection, err = gitlab.Connect(host.Account())
	case *giteatest.Server:
		connection, err = gitea.Connect(host.Account())
	}
	require.NoError(w.t, err)
	return connection.Open(w.Ref())
}
