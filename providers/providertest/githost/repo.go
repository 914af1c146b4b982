// Package githost is what the doubles of code hosts share: real git behind
// HTTP, a webhook sender and injected faults. The demo links it, so it does
// not import testing.
package githost

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"strings"
	"sync"
)

// ErrConflict is a merge that git cannot make.
var ErrConflict = errors.New("merge conflict")

// Repo is a bare repository. It is safe for concurrent use.
type Repo struct {
	dir string

	mu   sync.Mutex
	refs map[string]string
}

// Init makes a repository in dir whose default branch holds the files.
// A file that starts with #! is executable.
func Init(dir, branch string, files map[string]string) (*Repo, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	repo := &Repo{dir: dir}
	if _, err := repo.Git("init", "--quiet", "--bare", "--template=", "--initial-branch", branch); err != nil {
		return nil, err
	}
	var script bytes.Buffer
	fmt.Fprintf(&script, "commit refs/heads/%s\ncommitter Host <host@example.com> 1700000000 +0000\ndata 14\nInitial commit\n", branch)
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	for path, content := range files {
		mode := "644"
		if strings.HasPrefix(content, "#!") {
			mode = "755"
		}
		fmt.Fprintf(&script, "M %s inline \"%s\"\ndata %d\n%s\n", mode, quote.Replace(path), len(content), content)
	}
	if _, err := repo.run(&script, "fast-import", "--quiet"); err != nil {
		return nil, err
	}
	return repo, repo.readRefs()
}

// Fork copies the repository's branches to a new one in dir.
func (r *Repo) Fork(dir string) (*Repo, error) {
	if _, err := r.Git("clone", "--quiet", "--bare", "--template=", ".", dir); err != nil {
		return nil, err
	}
	fork := &Repo{dir: dir}
	return fork, fork.readRefs()
}

// Git runs git in the repository and returns its output, trimmed.
func (r *Repo) Git(args ...string) (string, error) {
	out, err := r.run(nil, args...)
	return strings.TrimSpace(out), err
}

// GitAs is Git with an author for the commit that it makes.
func (r *Repo) GitAs(name, email string, args ...string) (string, error) {
	return r.Git(append([]string{"-c", "author.name=" + name, "-c", "author.email=" + email}, args...)...)
}

// ReadFile returns a file as it is at a revision.
func (r *Repo) ReadFile(revision, path string) ([]byte, error) {
	content, err := r.run(nil, "cat-file", "blob", revision+":"+path)
	return []byte(content), err
}

// Refs maps the full name of every ref to its commit.
func (r *Repo) Refs() map[string]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.refs)
}

// Head is the commit at the tip of a branch, or "" if there is no such branch.
func (r *Repo) Head(branch string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.refs["refs/heads/"+branch]
}

// Has reports whether the repository holds the commit.
func (r *Repo) Has(commit string) bool {
	for _, tip := range r.Refs() {
		if tip == commit {
			return true
		}
	}
	_, err := r.Git("cat-file", "-e", "--end-of-options", commit+"^{commit}")
	return err == nil
}

// SetRef points a ref, such as a change request's, at a commit of source,
// which is this repository or a fork of it.
func (r *Repo) SetRef(ref, commit string, source *Repo) error {
	args := []string{"update-ref", ref, commit}
	if source != r {
		args = []string{"fetch", "--quiet", "--no-tags", source.dir, "+" + commit + ":" + ref}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, err := r.Git(args...); err != nil {
		return err
	}
	r.refs[ref] = commit
	return nil
}

// MergeCommit makes the commit that would merge head into the branch, and moves
// no ref. A squash has the branch as its only parent.
func (r *Repo) MergeCommit(branch, head, message string, squash bool) (string, error) {
	base := r.Head(branch)
	tree, err := r.Git("merge-tree", "--write-tree", base, head)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return "", ErrConflict
	} else if err != nil {
		return "", err
	}
	args := []string{"commit-tree", tree, "-m", message, "-p", base}
	if !squash {
		args = append(args, "-p", head)
	}
	return r.Git(args...)
}

// Merge moves the branch to a MergeCommit and returns that.
func (r *Repo) Merge(branch, head, message string, squash bool) (string, error) {
	commit, err := r.MergeCommit(branch, head, message, squash)
	if err != nil {
		return "", err
	}
	return commit, r.SetRef("refs/heads/"+branch, commit, r)
}

func (r *Repo) readRefs() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	out, err := r.Git("for-each-ref", "--format=%(refname) %(objectname)")
	if err != nil {
		return err
	}
	r.refs = map[string]string{}
	for line := range strings.Lines(out) {
		ref, commit, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		r.refs[ref] = commit
	}
	return nil
}

func (r *Repo) run(stdin io.Reader, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := r.command(args...)
	cmd.Stdin, cmd.Stderr = stdin, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, stderr.Bytes())
	}
	return string(out), nil
}

// command keeps the user's git settings out.
func (r *Repo) command(args ...string) *exec.Cmd {
	cmd := exec.Command("git", args...)
	cmd.Dir = r.dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull,
		"GIT_CONFIG_PARAMETERS='gc.auto=0' 'maintenance.auto=false' 'receive.autogc=false' 'core.fsync=none' " +
			"'uploadpack.allowAnySHA1InWant=true' 'uploadpack.allowFilter=true' 'user.name=Host' 'user.email=host@example.com'",
	}
	return cmd
}
