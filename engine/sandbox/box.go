package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// ErrNoSockets is why the basic tier can neither fetch dependencies nor serve a handler.
var ErrNoSockets = errors.New("the basic sandbox has no IP sockets: let the server create user namespaces " +
	"(docs/security.md says how) to get the full one")

// Spec is what one sandbox holds.
type Spec struct {
	Policy Policy
	// Dir is the checkout. Scratch is a folder of the sandbox's own.
	Dir, Scratch string
	// Home is what $HOME starts with, and Layers what paths in the checkout start
	// with. Writes reach neither. Each layer's parent must be a real folder.
	Home   string
	Layers map[string]string
	// Objects is a folder of git objects to read.
	Objects string
	// Programs is a folder of the checkout to put first on PATH.
	Programs string
}

// In the full tier these are at the same paths in every sandbox, so that
// virtual environments and build caches stay valid.
const (
	fullDir     = "/sandbox/repo"
	fullScratch = "/sandbox"
	fullObjects = "/sandbox/objects"
)

// Folders of Scratch that commands can write.
const (
	HomeDir = "home"
	// StateDir is for what the caller gives to commands. It is unsafe to write once they have run.
	StateDir = "state"
	tempDir  = "tmp"
)

// Inside returns the spec with Dir, Scratch and Objects as commands see them.
func (s Spec) Inside() Spec {
	if s.Policy.Tier == Full {
		s.Dir, s.Scratch, s.Objects = fullDir, fullScratch, fullObjects
	}
	return s
}

// plan is what a helper is told at its start.
type plan struct {
	Spec
	Grants   []grant
	UID, GID int
}

// Box is a running sandbox. It is safe for concurrent use.
type Box struct {
	tier    Tier
	hidden  []string
	env     []string
	control *net.UnixConn
	// stop ends the helper, and returns what it had to say.
	stop func() string
}

// Start makes a sandbox. Its policy must have been through Resolve.
func Start(spec Spec) (*Box, error) {
	for _, name := range []string{HomeDir, StateDir, tempDir} {
		if err := os.MkdirAll(filepath.Join(spec.Scratch, name), 0o700); err != nil {
			return nil, err
		}
	}
	box := &Box{tier: spec.Policy.Tier, hidden: hidden(spec.Policy), env: environment(spec)}
	told := plan{Spec: spec, UID: os.Geteuid(), GID: os.Getegid()}
	told.Policy = Policy{Tier: box.tier, Limits: spec.Policy.Limits.orDefaults()} // and no credentials
	if box.tier != None {
		told.Grants = grants(slices.Concat(systemPaths(), toolchains(box.env), spec.Policy.Readable), box.hidden)
	}
	input, err := json.Marshal(told)
	if err != nil {
		return nil, err
	}
	control, far, err := socketPair()
	if err != nil {
		return nil, err
	}
	var complaint bytes.Buffer
	helper := &exec.Cmd{
		Path: executable(), Args: []string{"snodo-bot", helperFlag}, Env: []string{"PATH=" + os.Getenv("PATH")},
		Stdin: bytes.NewReader(input), Stderr: &complaint, ExtraFiles: []*os.File{far}, SysProcAttr: helperAttributes(box.tier),
	}
	err = helper.Start()
	far.Close()
	if err != nil {
		control.Close()
		return nil, fmt.Errorf("starting the %s sandbox: %w", box.tier, err)
	}
	box.control = control
	box.stop = sync.OnceValue(func() string {
		control.Close()
		if err := helper.Wait(); err != nil && complaint.Len() == 0 {
			return err.Error()
		}
		line, _, _ := strings.Cut(complaint.String(), "\n")
		return line
	})
	if _, _, err := box.call(context.Background(), request{}); err != nil {
		box.Close()
		return nil, err
	}
	return box, nil
}

// Listen opens a port on the sandbox's loopback. Port "0" picks a free one.
func (b *Box) Listen(port string) (net.Listener, error) {
	if b.tier == Basic {
		return nil, ErrNoSockets
	}
	_, files, err := b.call(context.Background(), request{Listen: "127.0.0.1:" + port})
	if err != nil {
		return nil, err
	}
	defer closeAll(files)
	return net.FileListener(files[0])
}

// EndAll ends every process, and keeps the files.
func (b *Box) EndAll() error {
	_, _, err := b.call(context.Background(), request{EndAll: true})
	return err
}

// Close returns when every process has ended.
func (b *Box) Close() { b.stop() }

// call closes the streams. When ctx ends, it still waits for the helper to say that the processes have.
func (b *Box) call(ctx context.Context, req request, streams ...*os.File) (answer reply, files []*os.File, err error) {
	conn, far, err := socketPair()
	if err != nil {
		closeAll(streams)
		return answer, nil, err
	}
	defer conn.Close()
	if err = handOver(b.control, append([]*os.File{far}, streams...)...); err == nil {
		err = json.NewEncoder(conn).Encode(req)
	}
	defer context.AfterFunc(ctx, func() { _ = conn.CloseWrite() })()
	if err == nil {
		files, err = takeOver(conn)
	}
	if err == nil {
		err = json.NewDecoder(conn).Decode(&answer)
	}
	if err != nil {
		return answer, nil, errors.New(strings.TrimSuffix(fmt.Sprintf("the %s sandbox stopped: %s", b.tier, b.stop()), ": "))
	}
	if answer.Error != "" {
		return answer, nil, fmt.Errorf("in the %s sandbox: %s", b.tier, answer.Error)
	}
	return answer, files, nil
}
