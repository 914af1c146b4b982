package rig

import (
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// AdminToken is every Server's.
const AdminToken = "the-operators-token-for-tests"

// Server is a process of `snodo-bot serve`.
type Server struct {
	URL string
	// Dir holds its data folder and its log.
	Dir string
	// Env and Program may be changed before Start.
	Program string
	Env     []string
	Process *os.Process

	t      testing.TB
	exited chan struct{}
}

// Serve starts a server for every repository, with these further settings.
func Serve(t testing.TB, env ...string) *Server {
	t.Helper()
	s := NewServer(t)
	s.Env = append(append(s.Env, "SNODO_ALLOW=*", "SNODO_PUBLIC_URL="+s.URL, "SNODO_ADMIN_TOKEN="+AdminToken), env...)
	s.Start()
	return s
}

// NewServer is a server with only an address and a data folder, not yet started.
func NewServer(t testing.TB) *Server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	s := &Server{t: t, Program: Binary(t), URL: "http://" + listener.Addr().String(), Dir: TempDir(t)}
	s.Env = Environ(t, "SNODO_LISTEN="+listener.Addr().String(), "SNODO_DATA_DIR="+filepath.Join(s.Dir, "data"))
	t.Cleanup(func() {
		if s.Kill(); t.Failed() {
			log := s.Log()
			t.Logf("the server's log:\n%s", log[max(0, len(log)-8000):])
		}
	})
	return s
}

// Start starts the process, again if it has run before, and waits until it answers.
func (s *Server) Start() {
	s.t.Helper()
	log, err := os.OpenFile(filepath.Join(s.Dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(s.t, err)
	defer log.Close()
	command := exec.Command(s.Program, "serve")
	command.Dir, command.Env, command.Stdout, command.Stderr = s.Dir, s.Env, log, log
	require.NoError(s.t, command.Start())
	exited := make(chan struct{})
	s.Process, s.exited = command.Process, exited
	go func() { _ = command.Wait(); close(exited) }()
	Eventually(s.t, "the server to start", func() bool {
		select {
		case <-exited:
			s.t.Fatalf("the server exited:\n%s", s.Log())
		default:
		}
		status, _ := s.Get("/healthz")
		return status == http.StatusOK
	})
}

// Kill is kill -9.
func (s *Server) Kill() { s.end(syscall.SIGKILL) }

// Stop asks the server to stop, and waits until it has.
func (s *Server) Stop() { s.end(syscall.SIGTERM) }

func (s *Server) end(signal os.Signal) {
	if s.Process != nil {
		_ = s.Process.Signal(signal)
		<-s.exited
	}
}

// Log is all that the server has printed.
func (s *Server) Log() string {
	log, _ := os.ReadFile(filepath.Join(s.Dir, "log"))
	return string(log)
}

// Get asks as the operator. The status is zero if nothing answers.
func (s *Server) Get(path string) (status int, body string) {
	request, err := http.NewRequest(http.MethodGet, s.URL+path, nil)
	require.NoError(s.t, err)
	request.Header.Set("Authorization", "Bearer "+AdminToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(data)
}

// Idle reports whether the server has no event or run in hand.
func (s *Server) Idle() bool {
	// The two pools are read one after the other, and work moves between them.
	for range 3 {
		if !s.empty() {
			return false
		}
	}
	return true
}

func (s *Server) empty() bool {
	status, metrics := s.Get("/metrics")
	gauges := 0
	for line := range strings.Lines(metrics) {
		if strings.HasPrefix(line, "snodo_queue_jobs") {
			if gauges++; !strings.HasSuffix(line, " 0\n") {
				return false
			}
		}
	}
	return status == http.StatusOK && gauges > 0
}
