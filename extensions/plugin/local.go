package plugin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/extensions"
)

var errNotInPlugin = fmt.Errorf("%w in a plugin; a custom build can do it", errors.ErrUnsupported)

// open gives an extension inside a plugin the code that the bot lent.
func (s subject) open(use func(extensions.Workspace, extensions.Change) (any, error)) (any, error) {
	diff, err := os.ReadFile(s.DiffPath)
	if err != nil {
		return nil, err
	}
	var change extensions.Change
	patches := bytes.NewBuffer(diff)
	for _, file := range s.Changes {
		change = append(change, extensions.FileChange{
			Path: file.Path, OldPath: file.OldPath, Created: file.Created, Deleted: file.Deleted, Opaque: file.Opaque, Patch: string(patches.Next(file.Bytes)),
		})
	}
	workspace, err := openLocal(s.Workspace)
	if err != nil {
		return nil, err
	}
	defer workspace.Close()
	return use(workspace, change)
}

// local is a folder with no history. It is a Checkout only to a coder, whose
// whole process is in the sandbox already.
type local struct {
	fs.FS
	root *os.Root
}

func openLocal(dir string) (local, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return local{}, err
	}
	return local{root.FS(), root}, nil
}

func (local) Log(context.Context, int) ([]extensions.Commit, error)       { return nil, errNotInPlugin }
func (local) At(context.Context, string) (extensions.Workspace, error)    { return nil, errNotInPlugin }
func (local) DiffFrom(context.Context, string) (extensions.Change, error) { return nil, errNotInPlugin }
func (local) Checkout(context.Context) (extensions.Checkout, error)       { return nil, errNotInPlugin }

func (l local) Dir() string              { return l.root.Name() }
func (l local) Close() error             { return l.root.Close() }
func (l local) Remove(path string) error { return l.root.Remove(path) }

func (l local) WriteFile(path string, content []byte) error {
	return cmp.Or(l.root.MkdirAll(filepath.Dir(path), 0o755), l.root.WriteFile(path, content, 0o644))
}

func (l local) Paths(context.Context) (paths []string, err error) {
	err = fs.WalkDir(l, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	})
	slices.Sort(paths)
	return paths, err
}

func (l local) Search(ctx context.Context, pattern, within string, limit int) ([]string, error) {
	var found strings.Builder
	args := []string{"git", "grep", "--no-index", "--exclude-standard", "-InE", "-e", pattern, "--", cmp.Or(within, ".")}
	exit, err := l.Run(ctx, extensions.Command{Args: args, Stdout: &found})
	if err != nil || exit.Code > 1 {
		return nil, cmp.Or(err, errors.New(exit.Output))
	}
	lines := strings.FieldsFunc(found.String(), func(r rune) bool { return r == '\n' })
	return lines[:min(limit, len(lines))], nil
}

func (l local) Run(ctx context.Context, command extensions.Command) (extensions.Exit, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(command.Timeout, time.Hour))
	defer cancel()
	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, command.Args[0], command.Args[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = l.Dir(), append(os.Environ(), command.Env...), time.Second
	cmd.Stdin, cmd.Stdout, cmd.Stderr = command.Stdin, cmp.Or[io.Writer](command.Stdout, &output), &output
	if err := cmd.Run(); cmd.ProcessState == nil {
		return extensions.Exit{}, err
	}
	return extensions.Exit{Code: cmd.ProcessState.ExitCode(), Output: output.String(), TimedOut: ctx.Err() != nil}, nil
}

func (local) Serve(ctx context.Context, handler http.Handler) (string, error) {
	return serveOnLoopback(ctx, handler)
}

// Name, Complete and Relay make a relay the Model of an extension inside a plugin.
func (r relay) Name() string { return r.Vendor + "/" + r.Model }

func (r relay) Complete(ctx context.Context, request extensions.Request) (response extensions.Response, err error) {
	if r.Error != "" {
		return response, errors.New(r.Error)
	}
	if len(request.Tools) > 0 || len(request.Messages) != 1 {
		return response, fmt.Errorf("tools, or other than one message: %w", errNotInPlugin)
	}
	body, _ := json.Marshal(map[string]string{"prompt": strings.TrimSpace(request.System + "\n\n" + request.Messages[0].Text)})
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, r.URL+"/complete", bytes.NewReader(body))
	if err != nil {
		return response, err
	}
	post.Header.Set("Authorization", "Bearer "+r.Token)
	reply, err := http.DefaultClient.Do(post)
	if err != nil {
		return response, err
	}
	defer reply.Body.Close()
	if body, err = io.ReadAll(reply.Body); err != nil || reply.StatusCode != http.StatusOK {
		return response, cmp.Or(err, fmt.Errorf("the model: %s: %s", reply.Status, body))
	}
	response.FromModel, response.Model = true, r.Name()
	err = json.Unmarshal(body, &response.Message)
	return response, err
}

func (r relay) Relay(context.Context) (extensions.Relay, error) {
	if r.Error != "" {
		return extensions.Relay{}, errors.New(r.Error)
	}
	target, err := url.Parse(r.URL)
	return extensions.Relay{Handler: httputil.NewSingleHostReverseProxy(target), Token: r.Token, Vendor: r.Vendor, Model: r.Model}, err
}
