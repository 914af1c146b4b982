package delivery_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/delivery"
	"github.com/snodo-bot/snodo-bot/engine/enginetest"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
)

const rules = `
modes: [{mode_id: work, name: Work, tools: [edit], validators: [safety]}]
validators: [{validator_id: safety, validator_type: judge, criteria: [c]}]
`

// desk takes proposals, unless it has an error to give.
type desk struct {
	providers.CodeHostProvider
	proposal providers.Proposal
	err      error
}

func (d *desk) CreateChangeRequest(_ context.Context, p providers.Proposal) (providers.ChangeRequest, error) {
	d.proposal = p
	return providers.ChangeRequest{ID: "8"}, d.err
}

func order(w *enginetest.World, provider *desk) delivery.Order {
	return delivery.Order{
		Origin: report.Origin{Issue: "7", Requester: "writer"}, Title: "Parser crashes on empty input, always",
		Author: providers.Identity{Name: "bot", Email: "bot@example.com"}, When: time.Unix(1e9, 0), Remote: w.Repo, Provider: provider, Base: "trunk",
	}
}

func deliver(t *testing.T, job *engine.Job, order delivery.Order) error {
	require.NoError(t, job.Implement(t.Context()))
	return delivery.Deliver(t.Context(), job, order)
}

func TestBranchNamesNeverClash(t *testing.T) {
	const usual = "task/7/parser-crashes-on-empty-input"
	for existing, want := range map[string]string{
		"other": usual, usual: usual + "-2", usual + "/more": usual + "-2",
		"task": "task-7-parser-crashes-on-empty-input", "task/7": "task-7-parser-crashes-on-empty-input",
	} {
		w := enginetest.New(t, nil)
		w.Git("branch", existing)
		job := w.Job("a", rules)
		require.NoError(t, deliver(t, job, order(w, &desk{})))
		assert.Equal(t, want, job.Record.Delivery.Branch)
		assert.Equal(t, job.Record.Tree, w.Git("rev-parse", want+"^{tree}"))
		assert.Equal(t, job.Base, w.Git("rev-parse", want+"^"))
		assert.Equal(t, job.Base, w.Git("rev-parse", existing))
	}
}

func TestAFailedOpeningIsMadeGoodWithNoNewWork(t *testing.T) {
	w := enginetest.New(t, nil)
	job := w.Job("a", rules)
	require.Error(t, deliver(t, job, order(w, &desk{err: errors.New("closed for lunch")})))
	assert.True(t, job.Record.Delivery.Pushed)
	assert.Equal(t, "closed for lunch", job.Record.Delivery.Failure)

	w.Calls()
	again, later := w.Job("a", rules), order(w, &desk{})
	later.When = time.Now()
	require.NoError(t, deliver(t, again, later))
	assert.Equal(t, job.Record.Commit, again.Record.Commit)
	assert.Empty(t, w.Calls())
}

func TestAPersonsPushSurvives(t *testing.T) {
	const branch = "feat(api)/AB#12+x@y,z"
	w := enginetest.New(t, nil)
	job, onto := w.Job("a", rules), order(w, &desk{})
	onto.Branch, onto.Expected = branch, job.Head
	theirs := w.Commit("Theirs", nil)
	w.Git("branch", branch)
	require.ErrorContains(t, deliver(t, job, onto), "someone pushed")
	assert.Equal(t, theirs, w.Git("rev-parse", branch))
}

func TestBlockedWorkIsNeverPushed(t *testing.T) {
	w := enginetest.New(t, nil)
	w.Code = func(extensions.Assignment) (extensions.Work, error) { return enginetest.Write(protocol.Path, "x"), nil }
	require.Error(t, deliver(t, w.Job("a", rules), order(w, &desk{})))
	assert.Equal(t, "* trunk", w.Git("branch"))
}

func TestTitlesFollowTheHouse(t *testing.T) {
	const plain = "Parser crashes on empty input, always"
	for _, c := range []struct {
		history         []string
		pattern, answer string
		want            string
	}{
		{history: []string{"Add a", "Mend b"}, want: plain},
		{history: []string{"feat: a", "Merge branch 'x'", "fix(ui): b"}, want: "fix: parser crashes on empty input, always"},
		{history: []string{"net/http: a", "os: b"}, answer: "parser: accept empty input", want: "parser: accept empty input"},
		{history: []string{"net/http: a", "os: b"}, answer: "I cannot", want: plain},
		{pattern: `^[A-Z]+-\d+ `, answer: "OPS-4 Accept empty input", want: "OPS-4 Accept empty input"},
	} {
		w, provider := enginetest.New(t, nil), &desk{}
		for _, subject := range c.history {
			w.Commit(subject, nil)
		}
		w.Answer = c.answer
		job := w.Job("a", rules+"metadata: {bot: {title_pattern: '"+c.pattern+"'}}")
		require.NoError(t, deliver(t, job, order(w, provider)))
		assert.Equal(t, c.want, provider.proposal.Title)
		assert.Equal(t, c.want, w.Git("log", "-1", "--format=%s", job.Record.Delivery.Branch))
		assert.Equal(t, c.answer != "", w.Calls()["model"] > 0)
	}
}

func TestTheTemplateIsFilledAndNoBoxTicked(t *testing.T) {
	w, provider := enginetest.New(t, map[string]string{
		".github/PULL_REQUEST_TEMPLATE.md": "## What\r\n<!-- say what -->\r\n\r\n## Testing\r\n\r\n- [x] I ran it\r\n",
	}), &desk{}
	require.NoError(t, deliver(t, w.Job("a", rules), order(w, provider)))
	assert.Regexp(t, `^## What\n\nWrote fix.txt.\n+## Testing\n\n\*\*No tests ran.\*\*\n+- \[ \] I ran it\n\nCloses #7. Requested by @writer.`, provider.proposal.Body)
}

func TestAConfidentialIssueLendsNoWords(t *testing.T) {
	w, provider := enginetest.New(t, nil), &desk{}
	w.Judge = func(extensions.Evaluation) (protocol.Result, error) {
		return protocol.Result{Severity: protocol.Pass, Justification: "the crashes are secret"}, nil
	}
	w.Code = func(extensions.Assignment) (extensions.Work, error) {
		return extensions.Work{Summary: "No more crashes", Files: []extensions.FileEdit{{Path: "a", Content: "b"}}}, nil
	}
	job, secret := w.Job("a", rules), order(w, provider)
	secret.Confidential = true
	require.NoError(t, deliver(t, job, secret))
	p := provider.proposal
	assert.NotContains(t, p.Title+p.Body+p.Branch+w.Git("log", "-1", p.Branch), "crashes")
}
