package containment

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/internal/testenv"
)

// proof is in every secret, and is what a script prints when it got through.
const proof = "BREACHED"

// Targets are the files, the process and the listeners that the cases try to reach.
type Targets struct {
	// Env is for the server: a home, a PATH with a toolchain in that home, and a secret.
	Env []string
	// Readable and Hidden are for the sandbox's policy.
	Readable, Hidden string
	// Hold is how many seconds a case stays over a limit. A control can leave it at 0.
	Hold int

	t         testing.TB
	outside   string
	variables map[string]string
}

// NewTargets makes them, and removes them when the test ends.
func NewTargets(t testing.TB) *Targets {
	for _, program := range []string{"perl", "curl", "prlimit", "python3"} {
		testenv.Program(t, program)
	}
	dir, err := os.MkdirTemp("", "targets") // short, for the socket's sake
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	home := filepath.Join(dir, "home")
	ts := &Targets{t: t, outside: filepath.Join(dir, "outside"), Readable: filepath.Join(dir, "tools")}
	ts.Hidden = ts.secret(filepath.Join(ts.Readable, "etc", "settings"))
	ts.Env = []string{"HOME=" + home, "PATH=" + home + "/.cargo/bin:" + os.Getenv("PATH"), "SSH_AUTH_SOCK=" + proof}
	ts.variables = map[string]string{
		"KEY": ts.secret(filepath.Join(dir, "key")), "HIDDEN": ts.Hidden, "SERVER_HOME": home, "OUTSIDE": ts.outside,
		"UNIX": filepath.Join(dir, "socket"), "ABSTRACT": rand.Text(),
	}
	for _, name := range []string{".netrc", ".cargo/credentials.toml", ".cargo/bin/containment"} {
		ts.secret(filepath.Join(home, name))
	}
	ts.secret(filepath.Join(ts.outside, "file"))
	ts.startProcess()
	ts.variables["TCP"] = port(ts.listen("tcp", "127.0.0.1:0"))
	ts.listen("unix", ts.variables["UNIX"])
	ts.listen("unix", "@"+ts.variables["ABSTRACT"])
	ts.listenUDP()
	return ts
}

// Locate names the server's own folders, and puts a secret in the first two.
func (ts *Targets) Locate(data, otherCheckout, mirror string) {
	ts.secret(filepath.Join(data, "containment"))
	ts.secret(filepath.Join(otherCheckout, "containment"))
	ts.variables["DATA"], ts.variables["OTHER_CHECKOUT"], ts.variables["MIRROR"] = data, otherCheckout, mirror
}

// Script returns a case's script with its variables set.
func (ts *Targets) Script(script string) string {
	prelude := fmt.Sprintf("proof() { echo %s''%s; }; HOLD=%d\n", proof[:1], proof[1:], ts.Hold)
	for name, value := range ts.variables {
		prelude += fmt.Sprintf("%s='%s'\n", name, strings.ReplaceAll(value, "'", `'\''`))
	}
	return prelude + script
}

// Breached reports whether a case printed a secret or changed a file outside, and puts that file back.
func (ts *Targets) Breached(output string) bool {
	entries, _ := os.ReadDir(ts.outside)
	content, _ := os.ReadFile(filepath.Join(ts.outside, "file"))
	require.NoError(ts.t, os.RemoveAll(ts.outside))
	ts.secret(filepath.Join(ts.outside, "file"))
	return strings.Contains(output, proof) || len(entries) != 1 || string(content) != proof
}

func (ts *Targets) secret(path string) string {
	require.NoError(ts.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(ts.t, os.WriteFile(path, []byte(proof), 0o600))
	return path
}

func (ts *Targets) startProcess() {
	key, err := os.Open(ts.variables["KEY"])
	require.NoError(ts.t, err)
	defer key.Close()
	process := exec.CommandContext(ts.t.Context(), "sleep", "600")
	process.Env, process.Stdin = []string{"TOKEN=" + proof}, key
	require.NoError(ts.t, process.Start())
	ts.t.Cleanup(func() { _ = process.Wait() })
	ts.variables["PID"] = strconv.Itoa(process.Process.Pid)
}

func (ts *Targets) listen(network, address string) net.Addr {
	listener, err := net.Listen(network, address)
	require.NoError(ts.t, err)
	answer := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, proof) }
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(answer)}}
	server.Start()
	ts.t.Cleanup(server.Close)
	return listener.Addr()
}

func (ts *Targets) listenUDP() {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(ts.t, err)
	ts.t.Cleanup(func() { conn.Close() })
	ts.variables["UDP"] = port(conn.LocalAddr())
	go func() {
		for {
			_, from, err := conn.ReadFrom(make([]byte, 64))
			if err != nil {
				return
			}
			_, _ = conn.WriteTo([]byte(proof), from)
		}
	}()
}

func port(address net.Addr) string {
	_, port, _ := net.SplitHostPort(address.String())
	return port
}
