package workspace_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/engine/sandbox"
	"github.com/snodo-bot/snodo-bot/engine/workspace"
	"github.com/snodo-bot/snodo-bot/extensions"
)

func newShell(t testing.TB, policy sandbox.Policy) shell {
	h := newHost(t, "echo one > file")
	env := h.environment(policy)
	return h.shell(env.Trusted, env)
}

func TestCommands(t *testing.T) {
	inTiers(t, func(t *testing.T, tier sandbox.Tier) {
		t.Setenv("SERVER_SECRET", "secret")
		s := newShell(t, sandbox.Policy{Tier: tier, Env: []string{"A=operator", "B=operator"}})

		assert.Equal(t, extensions.Exit{Code: 3, Output: "out\nerr\nok\n"}, s.try("echo out; echo err > /dev/stderr; sleep 600 & echo ok; exit 3"))
		assert.Equal(t, 128+9, s.try("kill -9 $$").Code)
		assert.Equal(t, 127, must(s.Run(t.Context(), extensions.Command{Args: []string{"no-such-program"}}))(t).Code)
		assert.True(t, must(s.Run(t.Context(), extensions.Shell("sleep 600", 20*time.Millisecond)))(t).TimedOut)

		var stdout bytes.Buffer
		command := extensions.Shell(`cat; echo " $A $B$SERVER_SECRET"; echo err >&2`, patience)
		command.Stdin, command.Stdout, command.Env = strings.NewReader("in"), &stdout, []string{"B=command"}
		assert.Equal(t, extensions.Exit{Output: "err\n"}, must(s.Run(t.Context(), command))(t))
		assert.Equal(t, "in operator command\n", stdout.String())

		assert.Equal(t, "750 1000000000\n640 1000000000\n1100000000", s.sh(`set -e; cd "${TMPDIR:-.}"; mkdir -p a b; touch -d @1000000000 a/f a/g; chmod 750 a/f
			perl -e 'open F, "a/g"; chmod 0640, *F or die'; ln -s nowhere a/l; touch -h -d @1100000000 a/l; chmod 700 a
			tar c a | tar xp -C b; cp -a b/a c; stat -c '%a %Y' c/f c/g; stat -c %Y c/l; rm -r a b c`), "modes and times")

		long := s.sh("seq 200000")
		assert.Regexp(t, `(?s)^1\n2\n.*\[… \d+ bytes cut …\].*\n200000$`, long)
		assert.Less(t, len(long), 70_000)

		plugin := filepath.Join(t.TempDir(), "plugin")
		require.NoError(t, os.WriteFile(plugin, []byte("#!/bin/sh\necho plugin"), 0o700))
		assert.Equal(t, "plugin\n", must(s.Run(t.Context(), extensions.Command{Args: []string{plugin}, Readable: []string{plugin}}))(t).Output)

		require.NoError(t, s.Close())
		_, err := s.Run(t.Context(), extensions.Shell("true", patience))
		assert.ErrorIs(t, err, fs.ErrClosed)
	}, sandbox.Full, sandbox.Basic, sandbox.None)
}

func TestEndlessOutputIsEnded(t *testing.T) {
	assert.Equal(t, "output", newShell(t, sandbox.Policy{Tier: sandbox.None}).try("cat /dev/zero").Limit)
}

// The daemon leaves its session and its parent, and holds a lock for as long as it lives.
const daemon = `flock lock setsid sh -c 'sleep 600 &'; echo started`

func daemonLives(dir string) bool {
	return exec.Command("flock", "--nonblock", filepath.Join(dir, "lock"), "true").Run() != nil
}

func TestProcessesEnd(t *testing.T) {
	inTiers(t, func(t *testing.T, tier sandbox.Tier) {
		s := newShell(t, sandbox.Policy{Tier: tier})
		s.sh(daemon)
		require.True(t, daemonLives(s.Dir()))
		must(s.Snapshot(t.Context()))(t)
		assert.False(t, daemonLives(s.Dir()), "after Snapshot")

		ctx, cancel := context.WithCancel(t.Context())
		reader, writer := io.Pipe()
		go func() {
			_, _ = bufio.NewReader(reader).ReadString('\n')
			cancel()
		}()
		command := extensions.Shell(daemon+"; sleep 600", 0)
		command.Stdout = writer
		_, err := s.Run(ctx, command)
		assert.ErrorIs(t, err, context.Canceled)
		assert.False(t, daemonLives(s.Dir()), "after cancelling")
	}, sandbox.Full, sandbox.Basic, sandbox.None)
}

func TestOrdinaryProgramsWorkInTheFullTier(t *testing.T) {
	needFullTier(t)
	s := newShell(t, sandbox.Policy{})
	s.sh(`set -e; for dir in /tmp /var/tmp /dev/shm "$HOME"; do mkdir -p $dir/d; echo x > $dir/f; mv $dir/f $dir/d; done; git init -q /tmp/own`)
	assert.Equal(t, "sandbox", s.sh("whoami"))
	assert.Equal(t, "pong", s.sh(`perl -MIO::Socket -e '$l = IO::Socket::INET->new(LocalAddr => "localhost:8080", Listen => 1) or die $!;
		if (!fork) { print {$l->accept} "pong"; exit } $c = IO::Socket::INET->new("localhost:8080"); print <$c>'`))
	assert.NotContains(t, strings.Fields(s.sh("ls /etc")), "shadow")
	assert.Equal(t, "CapEff:\t0000000000000000", s.sh("grep CapEff /proc/self/status"))
	assert.NotZero(t, s.try("unshare --user true").Code)
}

func TestToolchainsInTheHomeFolderWork(t *testing.T) {
	inTiers(t, func(t *testing.T, tier sandbox.Tier) {
		home := t.TempDir()
		sh(t, home, `mkdir -p .nvm/v20/bin .nvm/v20/lib .local/bin .local/share/app/bin .local/share/keyrings .cargo/bin .rustup
			program() { printf '#!/bin/sh\n%s\n' "$2" > $1; chmod +x $1; }
			echo node > .nvm/v20/lib/name; program .nvm/v20/bin/a 'cat "$(dirname $0)/../lib/name"'; ln -s v20 .nvm/current
			program .local/share/app/bin/b 'echo linked'; ln -s ../share/app/bin/b .local/bin/b
			echo rust > .rustup/name; program .cargo/bin/c 'cat $RUSTUP_HOME/name'
			echo secret | tee .local/share/keyrings/login > .netrc`)
		t.Setenv("HOME", home)
		t.Setenv("RUSTUP_HOME", "")
		t.Setenv("PATH", fmt.Sprintf("%s:%[1]s/.nvm/current/bin:%[1]s/.local/bin:%[1]s/.cargo/bin:%s", home, os.Getenv("PATH")))
		s := newShell(t, sandbox.Policy{Tier: tier})
		assert.Equal(t, "node\nlinked\nrust", s.sh("a && b && c"))
		assert.NotContains(t, s.try("cd "+home+"; cat .netrc .local/share/keyrings/login").Output, "secret")
	}, sandbox.Full, sandbox.Basic)
}

func TestCommandsSeeHistoryThatGoesNowhere(t *testing.T) {
	inTiers(t, func(t *testing.T, tier sandbox.Tier) {
		h := newHost(t, "echo one > file")
		h.sh("git tag -a -m release v1.0; for i in $(seq 25); do git commit -q --allow-empty -m $i; done")
		repo := h.repo
		if tier == sandbox.None {
			repo = must(h.manager.OpenLocal(t.Context(), h.dir))(t)
			t.Cleanup(repo.Close)
		}
		h.repo = repo
		env := h.environment(sandbox.Policy{Tier: tier})
		others := h.child(env.Trusted, "file", "another run's work")
		own := h.child(env.Trusted, "added", "added\n")
		s := h.shell(own, env)

		assert.Equal(t, "v1.0-26-g"+own[:7], s.sh("git describe --dirty"))
		assert.Equal(t, "Work\n25", s.sh("git log -2 --format=%s"))
		assert.NotZero(t, s.try("git cat-file -e "+others).Code)
		assert.NotContains(t, s.sh("git config --local --list"), "http")
		require.NoError(t, s.WriteFile("file", []byte("two\n")))
		assert.Equal(t, "M file", s.sh("git status --short"))
		assert.Contains(t, s.sh("git diff"), "-one\n+two")

		marker := filepath.Join(t.TempDir(), "ran")
		s.sh(`git commit -qam mine && git config core.fsmonitor "touch ` + marker + `" && git config filter.x.clean "touch ` + marker + `" && echo '* filter=x' > .gitattributes`)
		assert.Equal(t, []string{".gitattributes", "added", "file"}, must(h.snapshot(s.Checkout).Paths(t.Context()))(t))
		assert.NoFileExists(t, marker)
		assert.NoFileExists(t, filepath.Join(s.Dir(), ".git"))
		assert.Equal(t, own, s.sh("git rev-parse HEAD"))
	}, sandbox.Full, sandbox.Basic, sandbox.None)
}

func TestHistoryOutlastsANewCommit(t *testing.T) {
	h := newHost(t, "echo one > file")
	h.sh("git tag -a -m release v1.0; for i in $(seq 25); do git commit -q --allow-empty -m $i; done")
	for i := 26; i < 29; i++ {
		commit := h.commit(fmt.Sprint("echo ", i, " > file"))
		env := h.environment(sandbox.Policy{Tier: sandbox.None})
		require.NoError(t, h.repo.At(commit, env).Prepare(t.Context()))
		assert.Equal(t, fmt.Sprintf("v1.0-%d-g%.7s", i, commit), h.shell(commit, env).sh("git describe"))
	}
}

func greet(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }

func TestServe(t *testing.T) {
	inTiers(t, func(t *testing.T, tier sandbox.Tier) {
		s := newShell(t, sandbox.Policy{Tier: tier})
		url, err := s.Serve(t.Context(), http.HandlerFunc(greet))
		if tier == sandbox.Basic {
			assert.ErrorIs(t, err, sandbox.ErrNoSockets)
			return
		}
		require.NoError(t, err)
		assert.Equal(t, "hello", s.sh("curl -s "+url))
	}, sandbox.Full, sandbox.Basic, sandbox.None)
}

func TestEgressIsTheOperatorsChoice(t *testing.T) {
	needFullTier(t)
	allowed, other := httptest.NewServer(http.HandlerFunc(greet)), httptest.NewServer(http.HandlerFunc(greet))
	defer allowed.Close()
	defer other.Close()
	h := newHost(t, "echo one > file")
	env := h.environment(sandbox.Policy{Egress: []string{allowed.Listener.Addr().String()}})
	s := h.shell(env.Trusted, env)
	for _, how := range []string{"", "--noproxy ''", "--noproxy '' --proxytunnel"} {
		assert.Equal(t, "hello", s.sh("curl -sf "+how+" "+allowed.URL), how)
	}
	note := fmt.Sprintf("The sandbox refused a connection to %s. To allow it, add %[1]s to SNODO_EGRESS.", other.Listener.Addr())
	assert.Contains(t, s.try("curl -sf --noproxy '' "+other.URL).Output, note)
	assert.Equal(t, []string{note}, env.Notes())
}

func TestABadPolicyRunsNothing(t *testing.T) {
	h := newHost(t, "echo one > file")
	for message, policy := range map[string]sandbox.Policy{
		"use full, basic or none":    {Tier: "strong"},
		"must be positive":           {Tier: sandbox.None, Limits: sandbox.Limits{DiskMB: -1}},
		"must start with https://":   {Tier: sandbox.None, Private: []sandbox.PrivateSource{{URL: "git.corp.test", Token: "t"}}},
		"either token or token_file": {Tier: sandbox.None, Private: []sandbox.PrivateSource{{URL: "https://git.corp.test"}}},
	} {
		_, err := h.shell(h.fetch(trunk), &workspace.Environment{Policy: policy}).Run(t.Context(), extensions.Shell("true", patience))
		assert.ErrorContains(t, err, message)
	}
}

func BenchmarkCommand(b *testing.B) {
	b.Run("bare", func(b *testing.B) {
		for b.Loop() {
			must(exec.Command("sh", "-c", "true").CombinedOutput())(b)
		}
	})
	for _, tier := range []sandbox.Tier{sandbox.Full, sandbox.Basic} {
		b.Run(string(tier), func(b *testing.B) {
			needFullTier(b)
			s := newShell(b, sandbox.Policy{Tier: tier})
			s.sh("true")
			for b.Loop() {
				must(s.Run(b.Context(), extensions.Shell("true", patience)))(b)
			}
		})
	}
}
