// Package gitlabtest is a double of GitLab, written from its documentation. It
// lives under a sub-path, keeps its projects in a subgroup, refuses what GitLab
// refuses and runs quick actions. Its JSON is spelled out here, apart from the
// SDK's types, so that a wrong name in the provider shows.
package gitlabtest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

// Bot is the bot's account, named as a group access token's is.
const Bot stage.Person = "group_7_bot_5e2d"

// What every Server has.
const (
	Group         = "acme/platform"
	WebhookSecret = "gitlab-webhook-secret"

	subPath = "/gitlab"
)

// The roles in a project.
const (
	reporter   = 20
	developer  = 30
	maintainer = 40
)

type user struct {
	ID       int    `json:"id"`
	Username string `json:"username"`
	Name     string `json:"name"`
	State    string `json:"state"`
	role     int
}

func (u *user) account() providers.User {
	return providers.User{ID: strconv.Itoa(u.ID), Login: u.Username, Bot: u.Username == string(Bot)}
}

func token(who stage.Person) string { return "glpat-" + string(who) }

// Server is a running double.
type Server struct {
	// URL is its root, which ends in the sub-path.
	URL string
	// Traffic counts the API's calls and injects faults.
	Traffic githost.Traffic
	// Sender holds the webhook deliveries.
	Sender githost.Sender

	dir   string
	users []*user

	mu       sync.Mutex
	projects []*Project
	lastID   int
	lastTime time.Time
	browser  stage.Person
	code     string
}

// New runs a double until the test ends.
func New(t stage.T) *Server {
	t.Helper()
	dir, err := os.MkdirTemp("", "gitlab")
	stage.Check(t, err)
	s := &Server{dir: dir, lastID: 100}
	add := func(role int, people ...stage.Person) {
		for _, who := range people {
			s.users = append(s.users, &user{s.id(), string(who), string(who), "active", role})
		}
	}
	add(maintainer, Bot, stage.Maintainer)
	add(developer, stage.Writer, stage.Colleague)
	add(reporter, stage.Reader)

	api, git := s.Traffic.Wrap(s.routes()), githost.Handler(s.gitAccess)
	server := httptest.NewServer(http.StripPrefix(subPath, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case githost.IsGit(r):
			git.ServeHTTP(w, r)
		case strings.HasPrefix(r.URL.Path, "/oauth/"):
			s.oauth(w, r)
		default:
			api.ServeHTTP(w, r)
		}
	})))
	s.URL = server.URL + subPath
	t.Cleanup(func() {
		server.Close()
		_ = os.RemoveAll(dir)
	})
	return s
}

// Name is the provider's name.
func (s *Server) Name() string { return "gitlab" }

// Account is the bot's account.
func (s *Server) Account() providers.Account { return providers.Account{URL: s.URL, Token: token(Bot)} }

// ServerEnv connects a server to the double.
func (s *Server) ServerEnv() []string {
	return []string{"SNODO_GITLAB_URL=" + s.URL, "SNODO_GITLAB_TOKEN=" + token(Bot), "SNODO_GITLAB_WEBHOOK_SECRET=" + WebhookSecret}
}

// TerminalEnv connects a person's terminal to the double.
func (s *Server) TerminalEnv(who stage.Person) []string {
	return []string{"GITLAB_URL=" + s.URL, "GITLAB_TOKEN=" + token(who)}
}

// NewRepo returns a *Project.
func (s *Server) NewRepo(t stage.T, files map[string]string) stage.Repo {
	t.Helper()
	defer s.lock()()
	p := &Project{server: s, t: t, id: s.id()}
	p.path = fmt.Sprintf("%s/shop-%d", Group, p.id)
	var err error
	p.git, err = githost.Init(filepath.Join(s.dir, strconv.Itoa(p.id)), trunk, files)
	stage.Check(t, err)
	_, p.autoPipelines = files[".gitlab-ci.yml"]
	s.projects = append(s.projects, p)
	return p
}

func (s *Server) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

func (s *Server) id() int {
	s.lastID++
	return s.lastID
}

// now has GitLab's milliseconds, and never gives one twice.
func (s *Server) now() time.Time {
	for {
		if now := time.Now().UTC().Truncate(time.Millisecond); !now.Equal(s.lastTime) {
			s.lastTime = now
			return now
		}
		time.Sleep(200 * time.Microsecond)
	}
}

func (s *Server) byToken(secret string) *user {
	return githost.Find(s.users, func(u *user) bool { return token(stage.Person(u.Username)) == secret })
}

func (s *Server) project(idOrPath string) *Project {
	return githost.Find(s.projects, func(p *Project) bool { return strconv.Itoa(p.id) == idOrPath || p.path == idOrPath })
}

func (s *Server) gitAccess(path, name, password string) (githost.Access, bool) {
	defer s.lock()()
	who, p := s.byToken(password), s.project(path)
	if who == nil || name == "" || p == nil {
		return githost.Access{}, who != nil && name != ""
	}
	guarded := slices.Clone(p.protected)
	return githost.Access{
		Repo: p.git, Write: p.owner == who || p.owner == nil && who.role >= developer,
		Refuse: func(move githost.RefChange) string {
			switch {
			case strings.HasPrefix(move.Ref, "refs/merge-requests/"), strings.HasPrefix(move.Ref, "refs/pipelines/"):
				return "deny updating a hidden ref"
			case who.role < maintainer && slices.Contains(guarded, strings.TrimPrefix(move.Ref, "refs/heads/")):
				return "GitLab: You are not allowed to push code to protected branches on this project."
			}
			return ""
		},
		Pushed: func(moves []githost.RefChange) {
			defer s.lock()()
			for _, move := range moves {
				if branch, found := strings.CutPrefix(move.Ref, "refs/heads/"); found && move.New != "" {
					p.pushed(who, branch, move.New)
				}
			}
		},
	}, true
}
