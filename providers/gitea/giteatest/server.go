// Package giteatest runs a real Gitea, the one on PATH, as a stage for tests.
package giteatest

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	sdk "code.gitea.io/sdk/gitea"
	"github.com/cenkalti/backoff/v5"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

// What every Server has. The maintainer owns the organisation, the bot is in a
// team that administers its repositories, and everyone has the same password.
const (
	Organisation               = "acme"
	Bot           stage.Person = "snodo-bot"
	Password                   = "correct-horse"
	WebhookSecret              = "gitea-webhook-secret"

	admin stage.Person = "site-admin"
)

const settings = `APP_NAME = Gitea
RUN_USER = %s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
ROOT_URL = %s/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$16
[oauth2]
JWT_SIGNING_ALGORITHM = HS256
[webhook]
ALLOWED_HOST_LIST = loopback
[queue]
TYPE = channel
BATCH_LENGTH = 1
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[log]
LEVEL = warn
`

// keeper runs Gitea until its standard input closes, as it does however the test process ends.
const keeper = `gitea web </dev/null & read -r _; kill -9 $!; wait`

// Server is a running Gitea.
type Server struct {
	// URL is its root. People sign in at URL/user/login.
	URL    string
	tokens map[stage.Person]string
	repos  atomic.Int64
}

// Start runs a Gitea on a loopback port until the test ends.
func Start(t stage.T) *Server {
	t.Helper()
	dir, err := os.MkdirTemp("", "gitea")
	stage.Check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	owner, process := runAs(t, dir)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	stage.Check(t, err)
	s := &Server{URL: "http://" + listener.Addr().String(), tokens: map[stage.Person]string{}}
	config := fmt.Sprintf(settings, owner, listener.Addr().(*net.TCPAddr).Port, s.URL)
	shell := func(script string) *exec.Cmd {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir, cmd.SysProcAttr = dir, process
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "USER=" + owner, "GITEA_WORK_DIR=" + dir}
		return cmd
	}
	prepare := shell(fmt.Sprintf(`mkdir -p custom/conf; cat >custom/conf/app.ini; gitea migrate
		gitea admin user create --admin --username %s --password %s --email admin@example.test`, admin, Password))
	prepare.Stdin = strings.NewReader(config)
	if output, err := prepare.CombinedOutput(); err != nil {
		t.Fatalf("preparing Gitea: %v\n%s", err, output)
	}

	web := shell("set +e; exec >web.log 2>&1; " + keeper)
	lifeline, err := web.StdinPipe()
	stage.Check(t, err)
	stage.Check(t, listener.Close())
	stage.Check(t, web.Start())
	t.Cleanup(func() { _, _ = lifeline.Close(), web.Wait() })
	if err := eventually(func() error { _, _, err := s.Client(admin).GetMyUserInfo(); return err }); err != nil {
		log, _ := os.ReadFile(filepath.Join(dir, "web.log"))
		t.Fatalf("Gitea did not start: %v\n%s", err, log)
	}
	s.cast(t)
	return s
}

// runAs gives the folder to an unprivileged user if we are root, whom Gitea refuses.
func runAs(t stage.T, dir string) (name string, process *syscall.SysProcAttr) {
	if os.Getuid() != 0 {
		me, err := user.Current()
		stage.Check(t, err)
		return me.Username, nil
	}
	nobody, err := user.Lookup("nobody")
	stage.Check(t, err)
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	stage.Check(t, os.Chown(dir, uid, gid))
	return nobody.Username, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
}

// cast makes the accounts, and teams with rights per unit as Gitea's pages make them.
func (s *Server) cast(t stage.T) {
	for _, who := range []stage.Person{stage.Maintainer, stage.Writer, stage.Colleague, stage.Reader, Bot} {
		login := string(who)
		must(s.Client(admin).AdminCreateUser(sdk.CreateUserOption{
			Username: login, Email: login + "@example.test", Password: Password, MustChangePassword: new(false),
		}))(t)
		s.tokens[who] = must(s.Client(who).CreateAccessToken(sdk.CreateAccessTokenOption{
			Name: "tests", Scopes: []sdk.AccessTokenScope{"write:repository", "write:issue", "write:user", "read:organization"},
		}))(t).Token
	}
	owner := s.Client(stage.Maintainer)
	must(owner.CreateOrg(sdk.CreateOrgOption{Name: Organisation}))(t)
	team := func(name string, permission sdk.AccessMode, code string, members ...stage.Person) {
		made := must(owner.CreateTeam(Organisation, sdk.CreateTeamOption{
			Name: name, Permission: permission, IncludesAllRepositories: true,
			UnitsMap: map[string]string{"repo.code": code, "repo.pulls": code, "repo.issues": "write", "repo.actions": "read"},
		}))(t)
		for _, member := range members {
			done(owner.AddTeamMember(made.ID, string(member)))(t)
		}
	}
	team("bots", sdk.AccessModeAdmin, "write", Bot)
	team("developers", sdk.AccessModeRead, "write", stage.Writer, stage.Colleague, Bot) // only a member may see who else is one
	team("triage", sdk.AccessModeRead, "read", stage.Reader)
}

// Client acts as a person, for what a stage has no word for.
func (s *Server) Client(who stage.Person) *sdk.Client {
	client, _ := sdk.NewClient(s.URL, sdk.SetGiteaVersion(""), sdk.SetBasicAuth(string(who), Password), // these cannot fail
		sdk.SetHTTPClient(&http.Client{Timeout: time.Minute}))
	return client
}

// Name is the provider's name.
func (s *Server) Name() string { return "gitea" }

// Account is the bot's account.
func (s *Server) Account() providers.Account {
	return providers.Account{URL: s.URL, Token: s.tokens[Bot]}
}

// ServerEnv connects a server to this Gitea.
func (s *Server) ServerEnv() []string {
	return []string{"SNODO_GITEA_URL=" + s.URL, "SNODO_GITEA_TOKEN=" + s.tokens[Bot], "SNODO_GITEA_WEBHOOK_SECRET=" + WebhookSecret}
}

// TerminalEnv connects a person's terminal to this Gitea.
func (s *Server) TerminalEnv(who stage.Person) []string {
	return []string{"GITEA_URL=" + s.URL, "GITEA_TOKEN=" + s.tokens[who]}
}

// eventually waits for what Gitea does in the background.
func eventually(try func() error) error {
	_, err := backoff.Retry(context.Background(), func() (struct{}, error) { return struct{}{}, try() },
		backoff.WithBackOff(backoff.NewConstantBackOff(25*time.Millisecond)), backoff.WithMaxElapsedTime(time.Minute))
	return err
}

// must takes the results of an SDK call, and fails the test on its error.
func must[V any](value V, _ *sdk.Response, err error) func(stage.T) V {
	return func(t stage.T) V {
		t.Helper()
		stage.Check(t, err)
		return value
	}
}

func done(response *sdk.Response, err error) func(stage.T) bool { return must(true, response, err) }
