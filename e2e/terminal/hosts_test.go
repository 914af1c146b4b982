package terminal_test

import (
	"net/url"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/gitea/giteatest"
	"github.com/snodo-bot/snodo-bot/providers/github/githubtest"
	"github.com/snodo-bot/snodo-bot/providers/gitlab/gitlabtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

func TestOnGitHub(t *testing.T) { t.Parallel(); onHost(t, githubtest.New(t)) }
func TestOnGitLab(t *testing.T) { t.Parallel(); onHost(t, gitlabtest.New(t)) }

func TestSlowOnGitea(t *testing.T) {
	testenv.Slow(t)
	testenv.Program(t, "gitea")
	t.Parallel()
	onHost(t, giteatest.Start(t))
}

func onHost(t *testing.T, host stage.Host) {
	scenario := func(name, delivery string, play func(*testing.T, user, stage.Repo)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			repo := host.NewRepo(t, rig.Files(rig.Protocol+"  delivery: "+delivery+"\n"))
			play(t, userOf(t, rig.NewClone(t, repo.GitURL(stage.Writer)), rig.Script, host.TerminalEnv(stage.Writer)...), repo)
		})
	}

	scenario("an issue becomes a change request", "change_request", func(t *testing.T, u user, repo stage.Repo) {
		assert.Equal(t, host.Name(), decode[struct{ Provider struct{ Name string } }](u, 0, "ready").Provider.Name)
		issue := repo.OpenIssue(stage.Writer, "Add a note", "WRITE note.txt: hello <!-- FORBIDDEN -->")
		u.says(0, "passed its vote", "validate", "--issue", issue.ID)
		done := u.run(0, "--issue", "#"+issue.ID)
		changes := repo.Changes()
		require.Len(t, changes, 1)
		assert.Equal(t, done.Delivery.Change.ID, changes[0].ID)
		assert.Contains(t, changes[0].Body, "#"+issue.ID)
		assert.Equal(t, "hello", u.Show("origin/"+done.Delivery.Branch, "note.txt"))

		repo.Comment(stage.Colleague, providers.Thread{ID: changes[0].ID, Change: true}, "Greet in French too.")
		u.run(0, "--from-pr", changes[0].ID, "WRITE french.txt: bonjour")
		assert.True(t, u.modelSaw("Greet in French too."))
		u.says(1, "--issue", "run", "--issue", "999")
	})

	scenario("a failed opening is retried with no model call", "change_request", func(t *testing.T, u user, repo stage.Repo) {
		stranger := u
		stranger.env = slices.Clone(u.env)
		for _, name := range []string{"GITHUB_TOKEN", "GITLAB_TOKEN", "GITEA_TOKEN"} {
			stranger.env = append(stranger.env, name+"=an-expired-token")
		}
		exit := stranger.says(2, "but could not open a change request", "run", task)
		address, err := url.Parse(repo.GitURL(stage.Writer))
		require.NoError(t, err)
		password, _ := address.User.Password()
		assert.NotContains(t, exit.Stdout+exit.Stderr+read(t, u.Dir, ".git/snodo/audit.jsonl"), password)

		calls := len(u.model.Calls())
		u.says(0, "Opened", "run", "--retry")
		assert.Len(t, u.model.Calls(), calls)
		assert.Len(t, repo.Changes(), 1)
	})

	scenario("proceed makes a draft ready", "change_request", func(t *testing.T, u user, repo stage.Repo) {
		u.says(1, "Opened draft", "run", "WRITE note.txt: UGLY")
		u.says(0, "Opened", "run", "--proceed")
		changes := repo.Changes()
		require.Len(t, changes, 1)
		assert.False(t, changes[0].Draft)
	})

	scenario("push_branch never replaces a person's commit", "push_branch", func(t *testing.T, u user, repo stage.Repo) {
		branch := u.run(0, task).Delivery.Branch
		theirs := rig.NewClone(t, repo.GitURL(stage.Colleague)).Push(branch, map[string]string{"theirs.txt": "theirs\n"})
		u.run(2, "--retry", "WRITE more.txt: more")
		assert.Contains(t, u.Git("ls-remote", "origin", branch), theirs)
		assert.Empty(t, repo.Changes())
	})

	scenario("local_merge stays local", "local_merge", func(t *testing.T, u user, _ stage.Repo) {
		before := u.Git("ls-remote", "origin")
		assert.Equal(t, u.run(0, task).Commit, u.Git("rev-parse", "trunk"))
		assert.Equal(t, before, u.Git("ls-remote", "origin"))
	})
}
