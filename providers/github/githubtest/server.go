// Package githubtest is a stand-in for a GitHub Enterprise Server with one App
// on it: stateful, with real git behind it, and refusing what GitHub refuses.
package githubtest

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/github"
	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

const (
	appID        = 4242
	slug         = "snodo-bot"
	botLogin     = slug + "[bot]"
	organisation = "acme"
	trunk        = "trunk"
)

// Server is the host. Its Traffic counts API calls and injects faults.
type Server struct {
	githost.Traffic
	URL string
	// WebhookSecret and the OAuth client belong to the App.
	WebhookSecret, ClientID, ClientSecret string

	key             *rsa.PrivateKey
	dir, storageURL string
	sender          githost.Sender

	// mu guards what follows, and everything in every Repo.
	mu            sync.Mutex
	lastID        int64
	app           github.AppManifest
	accounts      map[string]*account
	installations []*installation
	repos         []*Repo
	tokens        map[string]*token
	codes         map[string]*account // one-time codes of the manifest and OAuth flows
	browser       stage.Person
}

var _ stage.Host = (*Server)(nil)

type account struct {
	id    int64
	login string
}

func (a *account) isBot() bool { return strings.HasSuffix(a.login, "[bot]") }

type installation struct {
	id      int64
	owner   *account
	limited time.Time
}

// New starts a host whose App has the permissions and events of the bot's own manifest.
func New(t stage.T) *Server {
	t.Helper()
	s := &Server{
		WebhookSecret: rand.Text(), ClientID: "Iv23li" + rand.Text(), ClientSecret: rand.Text(),
		lastID: 1000, app: github.Manifest(slug, ""), browser: stage.Maintainer,
		accounts: map[string]*account{}, tokens: map[string]*token{}, codes: map[string]*account{},
	}
	s.app.Hook.URL, s.app.CallbackURLs = "", nil
	var err error
	s.key, err = rsa.GenerateKey(rand.Reader, 2048)
	stage.Check(t, err)
	s.dir, err = os.MkdirTemp("", "githubtest")
	stage.Check(t, err)
	for _, who := range []stage.Person{botLogin, stage.Maintainer, stage.Writer, stage.Colleague, stage.Reader} {
		s.account(who)
	}

	api, git, pages := s.Wrap(s.api()), githost.Handler(s.gitAccess), s.pages()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path, "/api/"):
			api.ServeHTTP(w, r)
		case githost.IsGit(r):
			git.ServeHTTP(w, r)
		default:
			pages.ServeHTTP(w, r)
		}
	}))
	storage := httptest.NewServer(http.HandlerFunc(s.serveLog))
	s.storageURL = storage.URL
	s.URL = "http://" + server.Listener.Addr().String()
	server.Start()
	t.Cleanup(func() {
		server.Close()
		storage.Close()
		_ = os.RemoveAll(s.dir)
	})
	return s
}

// Name is the provider's name.
func (s *Server) Name() string { return "github" }

// Account is the App's settings, for github.Connect.
func (s *Server) Account() providers.Account {
	key := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(s.key)})
	return providers.Account{URL: s.URL, AppID: strconv.Itoa(appID), PrivateKey: string(key)}
}

// ServerEnv connects a server as the App.
func (s *Server) ServerEnv() []string {
	app := s.Account()
	return []string{
		"SNODO_GITHUB_URL=" + app.URL, "SNODO_GITHUB_APP_ID=" + app.AppID,
		"SNODO_GITHUB_PRIVATE_KEY=" + app.PrivateKey, "SNODO_GITHUB_WEBHOOK_SECRET=" + s.WebhookSecret,
	}
}

// TerminalEnv gives the person a token of their own.
func (s *Server) TerminalEnv(who stage.Person) []string {
	defer s.lock()()
	return []string{"GITHUB_URL=" + s.URL, "GITHUB_TOKEN=" + s.personalToken(s.account(who))}
}

// NewRepo returns a *Repo named acme/app-N, with the App installed.
func (s *Server) NewRepo(t stage.T, files map[string]string) stage.Repo {
	t.Helper()
	git, err := githost.Init(filepath.Join(s.dir, rand.Text()), trunk, files)
	stage.Check(t, err)
	defer s.lock()()
	repo := s.addRepo(t, git, s.account(organisation), fmt.Sprintf("app-%d", len(s.repos)+1))
	repo.installation = s.installationFor(repo.owner)
	repo.roles = map[stage.Person]string{stage.Maintainer: "admin", stage.Writer: "write", stage.Colleague: "write", stage.Reader: "read"}
	return repo
}

func (s *Server) addRepo(t stage.T, git *githost.Repo, owner *account, name string) *Repo {
	repo := &Repo{
		server: s, t: t, git: git, id: s.nextID(), owner: owner, name: name,
		rules: map[string]rules{}, labels: map[string]int64{}, verified: map[string]bool{}, forks: map[stage.Person]*Repo{},
		mergeMethods: []string{"merge", "squash", "rebase"},
	}
	s.repos = append(s.repos, repo)
	return repo
}

// findRepo also knows a repository by a name that it had, until another takes that.
func (s *Server) findRepo(path string) (found *Repo) {
	for _, repo := range s.repos {
		if strings.EqualFold(repo.path(), path) {
			return repo
		} else if strings.EqualFold(repo.formerPath, path) {
			found = repo
		}
	}
	return found
}

// account makes any login exist. One that ends in [bot] is a bot's.
func (s *Server) account(who stage.Person) *account {
	login := string(who)
	if s.accounts[login] == nil {
		s.accounts[login] = &account{id: s.nextID(), login: login}
	}
	return s.accounts[login]
}

func (s *Server) installationFor(owner *account) *installation {
	if found := githost.Find(s.installations, func(i *installation) bool { return i.owner == owner }); found != nil {
		return found
	}
	made := &installation{id: s.nextID(), owner: owner}
	s.installations = append(s.installations, made)
	return made
}

func (s *Server) nextID() int64 {
	s.lastID++
	return s.lastID
}

// lock returns the unlock, to be deferred.
func (s *Server) lock() func() {
	s.mu.Lock()
	return s.mu.Unlock
}

// now is as coarse as GitHub's times.
func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

// each never returns nil, so that an empty list is not null in JSON.
func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, 0, len(items))
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

func text(id int64) string { return strconv.FormatInt(id, 10) }
