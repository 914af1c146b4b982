package workspace

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing"
)

// reader is the one git cat-file that serves a mirror while it is open. go-git
// would hold every pack's index in memory, and fail on a pack that is just
// arriving or that git maintenance named.
type reader struct {
	mu      sync.Mutex
	cmd     *exec.Cmd
	asks    io.Writer
	answers *bufio.Reader
	retired bool
}

// read returns ErrNoRef for an object that is absent.
func (r *Repo) read(id plumbing.Hash) (kind plumbing.ObjectType, content []byte, err error) {
	r.reader.mu.Lock()
	defer r.reader.mu.Unlock()
	// A process that fails once may only have been killed.
	for range 2 {
		if err := r.startReader(); err != nil {
			return 0, nil, err
		}
		kind, content, err = r.reader.ask(id, r.manager.Limits.FileBytes)
		if err == nil || errors.Is(err, ErrNoRef) {
			return kind, content, err
		}
		if r.reader.kill(); errors.Is(err, ErrTooLarge) {
			return 0, nil, err
		}
	}
	return 0, nil, r.condemn(fmt.Errorf("read %s: %w", id, err))
}

func (r *Repo) startReader() error {
	if r.reader.cmd != nil {
		return nil
	}
	if r.reader.retired {
		return errors.New("the repository is closed")
	}
	// It ends when its input does, so it needs no death signal.
	cmd := exec.Command("git", "cat-file", "--batch")
	cmd.Dir, cmd.Env, cmd.SysProcAttr = r.dir, r.environment(), &syscall.SysProcAttr{Setpgid: true}
	asks, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	r.reader.cmd, r.reader.asks, r.reader.answers = cmd, asks, bufio.NewReader(answers)
	return nil
}

func (r *reader) ask(id plumbing.Hash, limit int64) (plumbing.ObjectType, []byte, error) {
	if _, err := fmt.Fprintln(r.asks, id); err != nil {
		return 0, nil, err
	}
	header, err := r.answers.ReadString('\n')
	if header == id.String()+" missing\n" {
		return 0, nil, fmt.Errorf("%s: %w", id, ErrNoRef)
	}
	var name, word string
	var size int64
	if _, malformed := fmt.Sscan(header, &name, &word, &size); err != nil || malformed != nil {
		return 0, nil, errors.New("git cat-file gave no answer")
	}
	if size > limit {
		return 0, nil, fileTooLarge(limit)
	}
	kind, _ := plumbing.ParseObjectType(word)
	content := make([]byte, size+1) // A line break follows it.
	if _, err = io.ReadFull(r.answers, content); err == nil && plumbing.ComputeHash(kind, content[:size]) != id {
		err = errors.New("its content is not what its id says")
	}
	return kind, content[:size], err
}

func (r *reader) kill() {
	if r.cmd != nil {
		_ = r.cmd.Process.Kill()
		_ = r.cmd.Wait()
		r.cmd = nil
	}
}

// stop ends the process. The next read starts another, unless this is for good.
func (r *reader) stop(forGood bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.kill()
	r.retired = forGood
}
