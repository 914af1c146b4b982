package scenarios_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

func TestFirstRunsOnARepositoryShareItsMirror(t *testing.T) {
	w, host, _ := onGitHub(t)
	clone := w.Clone(stage.Writer)
	clone.Push("a", app("1\n"))
	branches := []string{"a", "b", "c"}
	for _, branch := range branches {
		clone.Push(branch, app(branch+"\n"))
	}
	for _, branch := range branches[:2] {
		w.OpenChange(stage.Writer, providers.Proposal{Branch: branch, Base: "trunk", Title: branch})
	}
	w.Ask("Add another", "WRITE another.txt: hello")
	host.Deliveries()
	w.Settle()
	for _, change := range w.Changes() {
		assert.Equal(t, passed, w.Check(change.Head).State, strings.Join(w.Said(providers.Thread{ID: change.ID, Change: true}), "\n"))
	}
}
