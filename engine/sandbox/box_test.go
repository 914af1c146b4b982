package sandbox_test

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/engine/sandbox"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	if len(os.Args) == 4 && os.Args[1] == "server" {
		beServer(sandbox.Tier(os.Args[2]), os.Args[3])
	}
	os.Exit(m.Run())
}

// beServer runs a daemon that holds a lock, and waits to be killed.
func beServer(tier sandbox.Tier, dir string) {
	box, err := sandbox.Start(sandbox.Spec{Policy: sandbox.Policy{Tier: tier}, Dir: dir, Scratch: dir})
	if err == nil {
		command := extensions.Shell(`flock lock setsid sh -c 'sleep 600 &'; echo started; sleep 600`, 0)
		command.Stdout = os.Stdout
		_, err = box.Run(context.Background(), command)
	}
	panic(err)
}

func needFullTier(t *testing.T) {
	if tier, why := sandbox.Detect(); tier != sandbox.Full {
		testenv.Missing(t, "the full sandbox: "+why)
	}
}

func start(t *testing.T, spec sandbox.Spec) *sandbox.Box {
	spec.Dir, spec.Scratch = t.TempDir(), t.TempDir()
	box, err := sandbox.Start(spec)
	require.NoError(t, err)
	t.Cleanup(box.Close)
	return box
}

func TestProcessesEndWhenTheServerIsKilled(t *testing.T) {
	needFullTier(t)
	for _, tier := range []sandbox.Tier{sandbox.Full, sandbox.Basic, sandbox.None} {
		dir := t.TempDir()
		server := exec.CommandContext(t.Context(), os.Args[0], "server", string(tier), dir)
		stdout, err := server.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, server.Start())
		line, _ := bufio.NewReader(stdout).ReadString('\n')
		require.Equal(t, "started\n", line)
		require.Error(t, exec.Command("flock", "--nonblock", dir+"/lock", "true").Run())
		require.NoError(t, server.Process.Kill())
		_ = server.Wait()
		assert.NoError(t, exec.Command("flock", "--wait", "60", dir+"/lock", "true").Run(), tier)
	}
}

func TestEndingOneCommandSparesAnother(t *testing.T) {
	needFullTier(t)
	box := start(t, sandbox.Spec{Policy: sandbox.Policy{Tier: sandbox.Full}})
	stdin, typed, err := os.Pipe()
	require.NoError(t, err)
	shown, stdout, err := os.Pipe()
	require.NoError(t, err)
	other := make(chan extensions.Exit)
	go func() {
		exit, _ := box.Run(t.Context(), extensions.Command{Args: []string{"sh", "-c", "echo; cat >&2"}, Stdin: stdin, Stdout: stdout})
		other <- exit
	}()
	_, _ = shown.Read(make([]byte, 1))
	exit, err := box.Run(t.Context(), extensions.Shell("sleep 600", 10*time.Millisecond))
	require.NoError(t, err)
	assert.True(t, exit.TimedOut)
	_, _ = typed.WriteString("alive")
	typed.Close()
	assert.Equal(t, extensions.Exit{Output: "alive"}, <-other)
}

// Landlock does not cover a file's mode, so only the full tier's read-only mounts hold this.
func TestTheFullTierCannotChangeModesOutside(t *testing.T) {
	needFullTier(t)
	tool := filepath.Join(t.TempDir(), "tool")
	require.NoError(t, os.WriteFile(tool, nil, 0o600))
	box := start(t, sandbox.Spec{Policy: sandbox.Policy{Tier: sandbox.Full, Readable: []string{tool}}})
	exit, err := box.Run(t.Context(), extensions.Shell("chmod 777 "+tool, time.Minute))
	require.NoError(t, err)
	assert.Contains(t, exit.Output, "Read-only file system")
}

func TestSlowInstalledToolchainsRun(t *testing.T) {
	testenv.Slow(t)
	needFullTier(t)
	for program, script := range map[string]string{
		"cargo":   "cargo init -q --name app --vcs none rust && cd rust && cargo run -q --offline",
		"python3": `python3 -m venv --without-pip env && env/bin/python -c 'import ssl, sqlite3; print("Hello")'`,
		"node":    `npm --version && node -p '"Hello"'`,
		"javac":   `echo 'class A { public static void main(String[] a) { System.out.print("Hello"); } }' > A.java && javac A.java && java A`,
		"cc":      `echo 'int puts(const char*); int main() { puts("Hello"); }' > a.c && cc a.c && ./a.out`,
	} {
		for _, tier := range []sandbox.Tier{sandbox.Full, sandbox.Basic} {
			t.Run(program+"/"+string(tier), func(t *testing.T) {
				if _, err := exec.LookPath(program); err != nil {
					t.Skipf("%s is not installed", program)
				}
				exit, err := start(t, sandbox.Spec{Policy: sandbox.Policy{Tier: tier}}).Run(t.Context(), extensions.Shell(script, 5*time.Minute))
				require.NoError(t, err)
				assert.True(t, exit.Code == 0 && strings.Contains(exit.Output, "Hello"), exit.Output)
			})
		}
	}
}

func BenchmarkDetect(b *testing.B) {
	for b.Loop() {
		sandbox.Detect()
	}
}
