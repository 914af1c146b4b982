// Package scenarios_test tells each story once, and plays it on every host against the built program.
package scenarios_test

import (
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/gitea/giteatest"
	"github.com/snodo-bot/snodo-bot/providers/github/githubtest"
	"github.com/snodo-bot/snodo-bot/providers/gitlab/gitlabtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

type scenario func(*testing.T, stage.Host)

var (
	essentials = []scenario{labelBecomesChangeRequest, fromLabelToMerge}
	others     = slices.Concat(issueScenarios, commandScenarios, reviewScenarios, companyScenarios, continuationScenarios)
)

func TestGitHub(t *testing.T) {
	play(t, slices.Concat(essentials, others), func(t *testing.T) stage.Host { return githubtest.New(t) })
}

func TestGitLab(t *testing.T) { play(t, essentials, newGitLab) }

func TestSlowGitLab(t *testing.T) {
	testenv.Slow(t)
	play(t, others, newGitLab)
}

func newGitLab(t *testing.T) stage.Host { return gitlabtest.New(t) }

func TestGitea(t *testing.T) { playOnGitea(t, essentials) }

func TestSlowGitea(t *testing.T) {
	testenv.Slow(t)
	playOnGitea(t, others)
}

func playOnGitea(t *testing.T, scenarios []scenario) {
	testenv.Program(t, "gitea")
	gitea := giteatest.Start(t)
	play(t, scenarios, func(*testing.T) stage.Host { return gitea })
}

func play(t *testing.T, scenarios []scenario, host func(*testing.T) stage.Host) {
	t.Parallel()
	for _, each := range scenarios {
		name := runtime.FuncForPC(reflect.ValueOf(each).Pointer()).Name()
		t.Run(name[strings.LastIndexByte(name, '.')+1:], func(t *testing.T) {
			t.Parallel()
			each(t, host(t))
		})
	}
}

const (
	passed  = providers.CheckPassed
	failed  = providers.CheckFailed
	waiting = providers.CheckWaiting
)

func newWorld(t *testing.T, host stage.Host, env ...string) *rig.World {
	return rig.NewWorld(t, host, rig.Files(rig.Protocol), env...)
}

// propose has a person push the files to the branch "feature" and open a change request.
func propose(w *rig.World, who stage.Person, files map[string]string) (head string, thread providers.Thread) {
	head = w.Clone(who).Push("feature", files)
	return head, w.OpenChange(who, providers.Proposal{Branch: "feature", Base: "trunk", Title: "A person's change"})
}

// opened asks for a change, and waits until its change request is there and reviewed.
func opened(w *rig.World, task string) (providers.ChangeRequest, providers.Thread) {
	w.Hear(w.Ask("Change the app", task), "Opened")
	w.Settle()
	return w.Change()
}

func app(content string) map[string]string { return map[string]string{"app.txt": content} }
