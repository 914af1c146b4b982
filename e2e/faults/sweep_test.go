package faults_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

func TestSlowOnlyAbandonedBranchesAreSwept(t *testing.T) {
	slow(t)
	w := onGitHub(t)
	clone := w.Clone(stage.Writer)
	open := func(title string) (branch string, thread providers.Thread) {
		w.Hear(w.Ask(title, "WRITE app.txt: "+title), "Opened")
		w.settle()
		change := w.Changes()[len(w.Changes())-1]
		return change.Branch, providers.Thread{ID: change.ID, Change: true}
	}
	closed := func(title string) string {
		branch, thread := open(title)
		w.Close(stage.Writer, thread)
		return branch
	}
	// The sweep goes from the newest run to the oldest, so this one's turn comes last.
	abandoned := closed("abandoned")
	stillOpen, _ := open("open")
	recent, adopted, target := closed("recent"), closed("adopted"), closed("target")
	clone.Push(adopted, map[string]string{"app.txt": "a person's work\n"})
	clone.Push("stacked", map[string]string{"more.txt": "more\n"})
	w.OpenChange(stage.Writer, providers.Proposal{Branch: "stacked", Base: target, Title: "On top of the bot's"})
	w.settle()

	// Eight days pass, and the hour in which a sweep was last made.
	w.Server.Stop()
	db := database(t, w.Server, "rw")
	_, err := db.Exec(`UPDATE runs SET body = CAST(json_set(CAST(body AS TEXT), '$.updated', $1) AS BLOB) WHERE CAST(body AS TEXT) ->> 'title' <> 'recent';
		DELETE FROM marks WHERE name LIKE 'once/clear/%'`, time.Now().AddDate(0, 0, -8).Format(time.RFC3339))
	require.NoError(t, err)
	require.NoError(t, db.Close())
	w.Server.Start()

	rig.Eventually(t, "the sweep", func() bool { return clone.Git("ls-remote", "origin", abandoned) == "" })
	assert.ElementsMatch(t, []string{"trunk", "stacked", stillOpen, recent, adopted, target}, w.branches())
}
