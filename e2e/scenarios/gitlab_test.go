package scenarios_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/gitlab/gitlabtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

func TestADeveloperCannotMergeThroughTheBot(t *testing.T) {
	t.Parallel()
	w := newWorld(t, gitlabtest.New(t))
	w.Protect("trunk", providers.BranchRules{})
	head, thread := propose(w, stage.Writer, app("fine\n"))
	w.AwaitCheck(head, passed, "")
	w.Comment(stage.Writer, thread, "/snodo merge")
	w.Hear(thread, "would not let writer merge")
	assert.False(t, w.Changes()[0].Merged)
}

func TestAnIssueMadeConfidentialLaterLendsNoWords(t *testing.T) {
	t.Parallel()
	w := newWorld(t, gitlabtest.New(t))
	issue := w.Ask("A RISKY vulnerability", "WRITE app.txt: y")
	w.Hear(issue, "Waiting for you")
	w.Repo.(*gitlabtest.Project).MakeConfidential(issue)
	w.Comment(stage.Maintainer, issue, "/snodo proceed")
	w.Hear(issue, "✅ Opened")
	change, _ := w.Change()
	assert.NotRegexp(t, "(?i)risky|vulnerab", change.Title+change.Body+change.Branch)
}
