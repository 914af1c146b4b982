// Package demo sets the stage for a first look at the bot: a stand-in host with
// one repository, a person who labels an issue, and a scripted model.
package demo

import (
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/github/githubtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

var (
	//go:embed repository/slug.sh
	program string
	//go:embed repository/slug_test.sh
	tests string
)

const (
	issueTitle = "Slugs keep punctuation"
	issueBody  = "`sh slug.sh 'Why, oh why?'` prints `why,-oh-why?`. It should print `why-oh-why`."
)

// Show is a stage that is set.
type Show struct {
	// Environ is the server's, and Token its operator's.
	Environ    []string
	URL, Token string

	repo     stage.Repo
	say      func(format string, args ...any)
	cleanups []func()
}

// Stage starts the stand-ins for a server that will answer at the URL. Of the
// user's own settings only the model's are kept, so no real host is touched.
func Stage(url string, environ []string, say func(string, ...any)) (*Show, error) {
	rules, err := protocol.Template("default", "sh slug_test.sh")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "snodo-demo-")
	if err != nil {
		return nil, err
	}
	s := &Show{URL: url, Token: rand.Text(), say: say}
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	s.Environ = slices.DeleteFunc(environ, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return strings.HasPrefix(name, "SNODO_") && !strings.Contains(name, "MODEL")
	})

	standIns := "GitHub is a stand-in"
	if !slices.ContainsFunc(s.Environ, func(v string) bool { return strings.HasPrefix(v, "SNODO_MODEL=") && v != "SNODO_MODEL=" }) {
		model := llmtest.New(script)
		s.Cleanup(model.Close)
		s.Environ, standIns = append(s.Environ, model.Env()...), standIns+" and the model is scripted (set SNODO_MODEL to use a real one)"
	}
	host := githubtest.New(s)
	s.repo = host.NewRepo(s, map[string]string{protocol.Path: string(rules), "slug.sh": program, "slug_test.sh": tests})
	s.repo.SendWebhooks(url + "/webhooks/" + host.Name())
	s.Environ = append(append(s.Environ, host.ServerEnv()...), "SNODO_CONFIG="+os.DevNull, "SNODO_ALLOW=*", "SNODO_LOG_LEVEL=error",
		"SNODO_DATA_DIR="+dir, "SNODO_PUBLIC_URL="+url, "SNODO_ADMIN_TOKEN="+s.Token)
	say("%s.\nThe server, git, the sandbox and the tests are real.\n", standIns)
	return s, nil
}

// Result is what the person who labelled the issue ends up with.
type Result struct {
	Comment     string                  `json:"comment"`
	PullRequest providers.ChangeRequest `json:"pull_request"`
	Check       providers.CheckState    `json:"check"`
}

// Play labels the issue and waits for the pull request's check.
func (s *Show) Play(ctx context.Context) (result Result, err error) {
	issue := s.repo.OpenIssue(stage.Writer, issueTitle, issueBody)
	s.say("Issue #%s: %s\n%s\n\nA writer labels it %q.", issue.ID, issueTitle, issueBody, providers.Name)
	s.repo.Label(stage.Writer, issue, providers.Name)

	for headline := ""; result.Check == "" || result.Check == providers.CheckRunning; {
		select {
		case <-ctx.Done():
			return result, context.Cause(ctx)
		case <-time.After(20 * time.Millisecond):
		}
		for _, comment := range s.repo.Comments(issue) {
			result.Comment = comment.Body
		}
		if line, _, _ := strings.Cut(result.Comment, "\n"); line != headline {
			headline = line
			s.say("%s", strings.TrimPrefix(line, "### "))
		}
		if changes := s.repo.Changes(); len(changes) > 0 && !strings.Contains(headline, "⏳") {
			result.PullRequest, result.Check = changes[0], s.repo.Check(changes[0].Head).State
		} else if headline != "" && !strings.Contains(headline, "⏳") {
			return result, fmt.Errorf("the run ended with no pull request:\n\n%s", result.Comment)
		}
	}
	return result, nil
}

// String shows the comment with its folds open.
func (r Result) String() string {
	unfold := strings.NewReplacer("<details><summary>", "▾ ", "</summary>\n", "", "\n</details>\n", "", "&nbsp;", " ", "\u2060", "", `\_`, "_")
	comment, _, _ := strings.Cut(unfold.Replace(r.Comment), "<!--")
	return fmt.Sprintf("\nThe comment on the issue:\n\n    %s\n\nPull request %s, %q, is open on branch %s. Its check has %s.\n",
		strings.ReplaceAll(strings.TrimSpace(comment), "\n", "\n    "), r.PullRequest.Reference, r.PullRequest.Title, r.PullRequest.Branch, r.Check)
}

// Helper, Fatalf and Cleanup let the stand-in host report to the show.
func (*Show) Helper() {}

// Fatalf ends the program.
func (s *Show) Fatalf(format string, args ...any) {
	s.say("The stand-in host failed: "+format, args...)
	s.Close()
	os.Exit(1)
}

// Cleanup adds to what Close does.
func (s *Show) Cleanup(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

// Close strikes the set.
func (s *Show) Close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}
