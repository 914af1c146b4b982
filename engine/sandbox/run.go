package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/snodo-bot/snodo-bot/extensions"
)

const (
	// keptOutput is how much of each end of a command's output is kept.
	keptOutput = 32 << 10
	// maxOutput is where a command that only prints is ended.
	maxOutput = 256 << 20
	// maxPipe is the most that an ordinary process can make a pipe hold.
	maxPipe = 1 << 20
)

var (
	errTimedOut = errors.New("timed out")
	errFlooded  = errors.New("too much output")
)

// Run runs a command in the checkout. What it leaves in the background lives on
// until the sandbox is closed, or a command is ended early.
func (b *Box) Run(ctx context.Context, command extensions.Command) (extensions.Exit, error) {
	if len(command.Args) == 0 {
		return extensions.Exit{}, errors.New("the command is empty")
	}
	if err := ctx.Err(); err != nil {
		return extensions.Exit{}, err
	}
	for _, path := range command.Readable {
		if target, _ := filepath.EvalSymlinks(path); b.tier != None && beneathAny(target, b.hidden) {
			return extensions.Exit{}, fmt.Errorf("%s is hidden from the sandbox: move it out of the data folder", path)
		}
	}
	running, end := context.WithCancelCause(ctx)
	defer end(nil)
	if command.Timeout > 0 {
		defer time.AfterFunc(command.Timeout, func() { end(errTimedOut) }).Stop()
	}
	output := &ends{flooded: func() { end(errFlooded) }}
	streams, finish, err := connect(command, output)
	if err != nil {
		return extensions.Exit{}, err
	}
	answer, _, err := b.call(running, request{
		Args: command.Args, Env: lastOfEach(slices.Concat(b.env, command.Env)), Grants: grants(command.Readable, b.hidden),
	}, streams...)
	cause := context.Cause(running)
	finish(running)
	exit := extensions.Exit{Code: answer.Code, Output: output.String(), Limit: answer.Limit, TimedOut: errors.Is(cause, errTimedOut)}
	if errors.Is(cause, errFlooded) {
		exit.Limit = "output"
	}
	if ctx.Err() != nil {
		return exit, ctx.Err()
	}
	return exit, err
}

// connect makes a command's three streams. Once the command has ended, finish
// waits until what it wrote has been delivered.
func connect(command extensions.Command, output io.Writer) (streams []*os.File, finish func(context.Context), err error) {
	var readers, writers [3]*os.File
	for i := range readers {
		if readers[i], writers[i], err = os.Pipe(); err != nil {
			closeAll(slices.Concat(readers[:i], writers[:i]))
			return nil, nil, err
		}
	}
	go func() {
		if command.Stdin != nil {
			_, _ = io.Copy(writers[0], command.Stdin)
		}
		writers[0].Close()
	}()
	streams = []*os.File{readers[0], writers[1], writers[2]}
	if command.Stdout == nil { // one pipe for both keeps their order
		writers[1].Close()
		streams = []*os.File{readers[0], writers[2]}
	}
	stdout, stderr := pump(command.Stdout, readers[1]), pump(output, readers[2])
	return streams, func(ctx context.Context) {
		writers[0].Close()
		_ = readers[1].SetReadDeadline(time.Now())
		_ = readers[2].SetReadDeadline(time.Now())
		<-stderr
		select {
		case <-stdout:
		case <-ctx.Done(): // the caller's writer may be stuck
		}
	}, nil
}

// pump copies until the pipe's end or its deadline. A process in the background
// can hold the pipe open for good, so at the deadline it takes what is already
// there, reports that it is done, and discards the rest.
func pump(to io.Writer, pipe *os.File) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer pipe.Close()
		if to != nil {
			if _, err := io.Copy(to, pipe); errors.Is(err, os.ErrDeadlineExceeded) {
				_, _ = to.Write(pending(pipe))
			}
		}
		close(done)
		_ = pipe.SetReadDeadline(time.Time{})
		_, _ = io.CopyN(io.Discard, pipe, maxOutput)
	}()
	return done
}

func pending(pipe *os.File) (content []byte) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			var chunk [4096]byte
			for len(content) < maxPipe {
				n, _ := syscall.Read(int(fd), chunk[:])
				if n <= 0 {
					return
				}
				content = append(content, chunk[:n]...)
			}
		})
	}
	return content
}

// ends keeps the start and the end of a stream.
type ends struct {
	head, tail []byte
	total      int
	flooded    func()
}

func (e *ends) Write(p []byte) (int, error) {
	if e.total += len(p); e.total > maxOutput {
		e.flooded()
	}
	n := min(len(p), keptOutput-len(e.head))
	e.head, e.tail = append(e.head, p[:n]...), append(e.tail, p[n:]...)
	if extra := len(e.tail) - keptOutput; extra > 0 {
		e.tail = slices.Delete(e.tail, 0, extra)
	}
	return len(p), nil
}

func (e *ends) String() string {
	var mark string
	if cut := e.total - len(e.head) - len(e.tail); cut > 0 {
		mark = fmt.Sprintf("\n[… %d bytes cut …]\n", cut)
	}
	return strings.ToValidUTF8(string(e.head)+mark+string(e.tail), "\uFFFD")
}
