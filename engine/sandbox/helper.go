package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// helperFlag is a flag so that a program which forgot Init fails, and does not run a second time.
const helperFlag = "--snodo-sandbox-helper"

// Init must be the first call in main and in TestMain. If this process is a
// sandbox's helper, it serves and exits.
func Init() {
	if len(os.Args) != 2 || os.Args[1] != helperFlag {
		return
	}
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// helper is the parent of a sandbox's processes. It stays outside their
// confinement, so that it can watch them and they cannot touch it.
type helper struct {
	plan plan
	jail *jail
	// started wakes reap.
	started chan struct{}

	// ending is held while processes are killed, so that a new command is not among them.
	ending sync.Mutex
	// mu is held while a command starts, so none is reaped or ended before it is listed.
	mu      sync.Mutex
	running map[int]*command
}

type command struct {
	ended chan syscall.WaitStatus
	// limit is set when one ends the command.
	limit string
}

func serve() error {
	control, err := asConn(os.NewFile(3, "control"))
	if err != nil {
		return err
	}
	h := &helper{started: make(chan struct{}, 1), running: map[int]*command{}}
	if err := json.NewDecoder(os.Stdin).Decode(&h.plan); err != nil {
		return err
	}
	if h.jail, err = newJail(h.plan); err != nil {
		return err
	}
	if err := h.plan.copyLayers(); err != nil {
		return err
	}
	size := uint64(h.plan.Policy.Limits.DiskMB) << 20
	_ = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: size}) // fails if it is lower already
	_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{})
	// Only the server says when to stop, so that no process is left behind.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	go h.reap()
	go h.watch()
	for {
		files, err := takeOver(control)
		if err != nil || len(files) == 0 {
			h.shutDown()
			return nil
		}
		go h.answer(files[0], files[1:])
	}
}

// copyLayers puts in place what the full tier has not overlaid.
func (p plan) copyLayers() (err error) {
	for path, from := range p.Layers {
		if to := filepath.Join(p.Dir, path); !exists(to) {
			err = errors.Join(err, copyTree(from, to))
		}
	}
	if p.Home != "" && p.Policy.Tier == Basic {
		err = errors.Join(err, copyTree(p.Home+"/.", filepath.Join(p.Scratch, HomeDir)))
	}
	return err
}

func copyTree(from, to string) error {
	if output, err := exec.Command("cp", "-a", from, to).CombinedOutput(); err != nil {
		return fmt.Errorf("copying prepared dependencies: %w: %s", err, output)
	}
	return nil
}

func (h *helper) answer(socket *os.File, streams []*os.File) {
	defer closeAll(streams)
	conn, err := asConn(socket)
	if err != nil {
		return
	}
	defer conn.Close()
	var (
		req    request
		answer reply
		files  []*os.File
	)
	switch err = json.NewDecoder(conn).Decode(&req); {
	case err != nil:
	case len(req.Args) > 0:
		answer, err = h.run(req, streams, conn)
	case req.Listen != "":
		files, err = listen(req.Listen)
	case req.EndAll:
		h.end(everyCommand, "")
	}
	if err != nil {
		answer.Error = err.Error()
	}
	if handOver(conn, files...) == nil {
		_ = json.NewEncoder(conn).Encode(answer)
	}
}

func listen(address string) ([]*os.File, error) {
	listener, err := net.Listen("tcp4", address)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	file, err := listener.(*net.TCPListener).File()
	if err != nil {
		return nil, err
	}
	return []*os.File{file}, nil
}

// Exit codes, as a shell gives them.
const (
	codeNotRun   = 127
	codeSignaled = 128
)

// run takes the end of the caller's stream as the order to stop.
func (h *helper) run(req request, streams []*os.File, caller io.Reader) (reply, error) {
	stderr := streams[len(streams)-1]
	started := &command{ended: make(chan syscall.WaitStatus, 1)}
	var pid int
	var notRun error
	h.ending.Lock()
	h.mu.Lock()
	err := h.jail.within(req.Grants, func() {
		dir := h.plan.Inside().Dir
		pid, notRun = syscall.ForkExec(find(req.Args[0], dir, req.Env), req.Args, &syscall.ProcAttr{
			Dir: dir, Env: req.Env, Files: []uintptr{streams[0].Fd(), streams[1].Fd(), stderr.Fd()}, Sys: &syscall.SysProcAttr{Setsid: true},
		})
	})
	if err == nil && notRun == nil {
		h.running[pid] = started
	}
	h.mu.Unlock()
	h.ending.Unlock()
	if err != nil {
		return reply{}, err
	}
	if notRun != nil {
		fmt.Fprintf(stderr, "%s: %v\n", req.Args[0], notRun)
		return reply{Code: codeNotRun}, nil
	}
	closeAll(streams)
	select {
	case h.started <- struct{}{}:
	default:
	}
	cancelled := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, caller)
		close(cancelled)
	}()
	var status syscall.WaitStatus
	select {
	case status = <-started.ended:
	case <-cancelled:
		h.end(pid, "")
		status = <-started.ended
	}
	answer := reply{Code: status.ExitStatus(), Limit: started.limit}
	if status.Signaled() {
		answer.Code = codeSignaled + int(status.Signal())
	}
	if answer.Code == codeSignaled+int(syscall.SIGXFSZ) {
		answer.Limit = "disk"
	}
	return answer, nil
}

// find looks a program up in the command's own PATH. It returns no path if there is none.
func find(name, dir string, env []string) string {
	if strings.Contains(name, "/") {
		return name
	}
	for _, entry := range filepath.SplitList(lookup(env, "PATH")) {
		if !filepath.IsAbs(entry) {
			entry = filepath.Join(dir, entry)
		}
		if info, err := os.Stat(filepath.Join(entry, name)); err == nil && !info.IsDir() && info.Mode()&0o111 != 0 {
			return filepath.Join(entry, name)
		}
	}
	return ""
}
