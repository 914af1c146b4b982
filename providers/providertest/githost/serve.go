package githost

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
)

// RefChange is one ref's move. Old is empty for a new ref and New for a deleted one.
type RefChange struct{ Ref, Old, New string }

// Access is what one caller may do to a repository.
type Access struct {
	Repo  *Repo
	Write bool
	// Refuse returns why a ref, such as a protected or hidden one, may not move; or "".
	Refuse func(RefChange) string
	// A push whose new commits touch GuardedPath is refused with GuardedReason.
	GuardedPath, GuardedReason string
	// Pushed hears of the refs that moved, before the pusher does.
	Pushed func([]RefChange)
}

// IsGit reports whether a request belongs to git's smart HTTP protocol.
func IsGit(r *http.Request) bool {
	_, rest, _ := strings.Cut(r.URL.Path, ".git/")
	return rest == "info/refs" || rest == "git-upload-pack" || rest == "git-receive-pack"
}

// Handler serves git. Authorize gets the URL's path up to ".git", with no
// leading slash, and returns false to ask for other credentials. No callback
// is called with a lock of this package held.
func Handler(authorize func(repoPath, user, password string) (Access, bool)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		repoPath, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), ".git/")
		user, password, _ := r.BasicAuth()
		access, ok := authorize(repoPath, user, password)
		service := path.Base(r.URL.Path)
		if r.Method == http.MethodGet {
			service = r.URL.Query().Get("service")
		}
		switch {
		case !ok:
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			http.Error(w, "Invalid username or token.", http.StatusUnauthorized)
		case access.Repo == nil:
			http.Error(w, "Repository not found.", http.StatusNotFound)
		case service == "git-upload-pack", service == "git-receive-pack" && access.Write:
			if err := access.serve(w, r, service); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		default:
			http.Error(w, "Write access to repository not granted.", http.StatusForbidden)
		}
	})
}

func (a Access) serve(w http.ResponseWriter, r *http.Request, service string) error {
	body, err := readBody(r)
	if err != nil {
		return err
	}
	protocol := r.Header.Get("Git-Protocol")
	cmd := a.Repo.command(strings.TrimPrefix(service, "git-"), "--stateless-rpc", ".")
	cmd.Env = append(cmd.Env, "GIT_PROTOCOL="+protocol)
	cmd.Stdin, cmd.Stdout = bytes.NewReader(body), w
	if r.Method == http.MethodGet {
		w.Header().Set("Content-Type", "application/x-"+service+"-advertisement")
		if service == "git-receive-pack" || !strings.Contains(protocol, "version=2") {
			_, _ = fmt.Fprintf(w, "%04x# service=%s\n0000", len(service)+15, service)
		}
		cmd.Args = append(cmd.Args, "--advertise-refs")
		return cmd.Run()
	}
	w.Header().Set("Content-Type", "application/x-"+service+"-result")
	if service == "git-upload-pack" {
		return cmd.Run()
	}

	asked := commands(body)
	hookEnv, err := a.hook(asked)
	if err != nil {
		return err
	}
	// The reply is held back until the host has taken note of the push.
	var reply bytes.Buffer
	cmd.Env, cmd.Stdout = append(cmd.Env, hookEnv...), &reply
	if err := cmd.Run(); err != nil {
		return err
	}
	if err := a.Repo.readRefs(); err != nil {
		return err
	}
	var moved []RefChange
	refs := a.Repo.Refs()
	for _, change := range asked {
		if refs[change.Ref] == change.New && change.Old != change.New {
			moved = append(moved, change)
		}
	}
	if len(moved) > 0 && a.Pushed != nil {
		a.Pushed(moved)
	}
	_, err = reply.WriteTo(w)
	return err
}

const preReceive = `#!/bin/sh
[ -z "$REFUSAL" ] || { echo "$REFUSAL" >&2; exit 1; }
while read -r old new ref; do
	[ -z "$(git rev-list -1 "$new" --not --all -- "$GUARDED_PATH" 2>/dev/null)" ] || { echo "$GUARDED_REASON" >&2; exit 1; }
done
`

// hook returns the environment under which git refuses what it must. Most
// pushes need no hook, which saves them a shell.
func (a Access) hook(asked []RefChange) ([]string, error) {
	var refusal string
	for _, change := range asked {
		if a.Refuse != nil && refusal == "" {
			refusal = a.Refuse(change)
		}
	}
	if refusal == "" && a.GuardedPath == "" {
		return nil, nil
	}
	a.Repo.mu.Lock()
	defer a.Repo.mu.Unlock()
	dir := filepath.Join(a.Repo.dir, "guard")
	if os.Mkdir(dir, 0o750) == nil {
		if err := os.WriteFile(filepath.Join(dir, "pre-receive"), []byte(preReceive), 0o700); err != nil {
			return nil, err
		}
	}
	return []string{
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=core.hooksPath", "GIT_CONFIG_VALUE_0=guard",
		"REFUSAL=" + refusal, "GUARDED_PATH=" + a.GuardedPath, "GUARDED_REASON=" + a.GuardedReason,
	}, nil
}

// commands reads the ref updates that open a push, as pkt-lines.
func commands(body []byte) (asked []RefChange) {
	for len(body) >= 4 {
		size, err := strconv.ParseUint(string(body[:4]), 16, 16)
		if err != nil || size < 4 || int(size) > len(body) {
			break
		}
		line, _, _ := strings.Cut(string(body[4:size]), "\x00")
		if fields := strings.Split(strings.TrimSuffix(line, "\n"), " "); len(fields) == 3 {
			asked = append(asked, RefChange{Ref: fields[2], Old: nonZero(fields[0]), New: nonZero(fields[1])})
		}
		body = body[size:]
	}
	return asked
}

func nonZero(commit string) string {
	if strings.Trim(commit, "0") == "" {
		return ""
	}
	return commit
}

func readBody(r *http.Request) ([]byte, error) {
	if r.Header.Get("Content-Encoding") != "gzip" {
		return io.ReadAll(r.Body)
	}
	plain, err := gzip.NewReader(r.Body)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(plain)
}
