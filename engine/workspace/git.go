package workspace

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// supervisor runs git under a limit on file size, with no core dump to hold a
// token. It takes git's helpers down too, which git does not while they wait.
const supervisor = `ulimit -c 0; ulimit -f "$0" 2>/dev/null; trap 'kill -9 0' TERM; git "$@" & wait $!`

// gitError is a git command that ran and failed.
type gitError struct {
	command, words string
	code           int
}

func (e *gitError) Error() string { return "git " + e.command + ": " + e.words }

// says looks only at git's own lines, and not at those that a host relays.
func says(err error, phrases ...string) bool {
	failure, ok := errors.AsType[*gitError](err)
	if !ok {
		return false
	}
	for line := range strings.Lines(failure.words) {
		contains := func(phrase string) bool { return strings.Contains(line, phrase) }
		if !strings.HasPrefix(line, "remote:") && slices.ContainsFunc(phrases, contains) {
			return true
		}
	}
	return false
}

func exitedWith(err error, code int) bool {
	failure, ok := errors.AsType[*gitError](err)
	return ok && failure.code == code
}

// call is one run of the git program on a mirror.
type call struct {
	args, env []string
	stdin     []byte
	// limit bounds the output, if set.
	limit      int
	supervised bool
	secrets    []string
}

func (r *Repo) git(ctx context.Context, args ...string) (string, error) {
	return r.run(ctx, call{args: args})
}

// run returns git's output even when it fails.
func (r *Repo) run(ctx context.Context, c call) (string, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	cmd := exec.CommandContext(ctx, "git", c.args...)
	if c.supervised {
		blocks := strconv.FormatInt(r.manager.Limits.FetchBytes/512, 10)
		cmd = exec.CommandContext(ctx, "/bin/sh", append([]string{"-c", supervisor, blocks}, c.args...)...)
	}
	stdout, stderr := &capped{limit: c.limit, stop: stop}, &capped{limit: 64 << 10}
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = r.dir, append(r.environment(), c.env...), stdout, stderr
	if c.stdin != nil {
		cmd.Stdin = bytes.NewReader(c.stdin)
	}
	cmd.SysProcAttr, cmd.WaitDelay = childAttributes(), 5*time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }

	runtime.LockOSThread() // The death signal follows the thread, so it must outlive the child.
	err := cmd.Run()
	runtime.UnlockOSThread()

	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		words := strings.TrimSpace(stderr.text.String())
		for _, secret := range c.secrets {
			words = strings.ReplaceAll(words, secret, "[hidden]")
		}
		err = &gitError{command: c.args[0], code: exit.ExitCode(), words: words}
		if c.args[0] != "fsck" && r.showsDamage(ctx, err) {
			err = r.condemn(err)
		}
	}
	return stdout.text.String(), err
}

// showsDamage has fsck confirm what git's words suggest, since they also quote
// file names, and a rebuild sets back every run that shares the mirror.
func (r *Repo) showsDamage(ctx context.Context, err error) bool {
	if !says(err, "corrupt", "inflate: ", "bad object", "bad tree object", "unable to read ", "not a git repository", "shallow line",
		"does not match index", "failed to read delta", "unresolved delta", "did not send all necessary objects", "reference broken", "packed-refs") {
		return false
	}
	if r.local != "" {
		return true // It would check all of the user's history.
	}
	_, err = r.git(ctx, "fsck", "--no-dangling")
	_, failed := errors.AsType[*gitError](err)
	return failed
}

// environment gives git no settings but the mirror's, and none of our secrets.
func (r *Repo) environment() []string {
	env := []string{
		"GIT_DIR=" + r.gitDir, "HOME=" + os.DevNull, "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull,
		"GIT_ATTR_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0", "GIT_NO_REPLACE_OBJECTS=1", "GIT_ALLOW_PROTOCOL=https:http:file",
	}
	for _, name := range []string{"PATH", "HTTPS_PROXY", "https_proxy", "http_proxy", "ALL_PROXY", "all_proxy", "NO_PROXY", "no_proxy"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	if r.local != "" {
		env = append(env, "GIT_SHALLOW_FILE="+r.shallowFile())
	}
	return env
}

// network runs a git command that talks to the remote. The credentials go in
// its environment, as a header for that one URL.
func (r *Repo) network(ctx context.Context, args ...string) (string, error) {
	c := call{args: args, supervised: true}
	for _, file := range []string{os.Getenv("SSL_CERT_FILE"), r.remote.CAFile} {
		if file != "" {
			c.env = []string{"GIT_SSL_CAINFO=" + file}
		}
	}
	if r.remote.Credentials != nil {
		user, password, err := r.remote.Credentials(ctx)
		if err != nil {
			return "", fmt.Errorf("get credentials for git: %w", err)
		}
		if password != "" {
			basic := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
			c.secrets = []string{basic, password}
			c.env = append(c.env, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http."+r.remote.URL+".extraHeader",
				"GIT_CONFIG_VALUE_0=Authorization: Basic "+basic)
		}
	}
	out, err := r.run(ctx, c)
	switch {
	case says(err, "could not read Username", "Authentication failed"):
		err = fmt.Errorf("the git host refused the bot's credentials: %w", err)
	case says(err, "error: 30", "error: 4", "HTTP 30", "HTTP 4", "certificate") && !says(err, "error: 408", "error: 429", "HTTP 408", "HTTP 429"):
		// The host answered, and would say the same again.
	case says(err, "unable to access", "RPC failed", "early EOF", "hung up unexpectedly", "unexpected disconnect", "expected flush"):
		err = fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	return out, err
}

func megabytes(n int64) string { return fmt.Sprintf("%.5g MiB", float64(n)/(1<<20)) }

// capped keeps output up to a limit. Past it, it calls stop or drops the rest.
type capped struct {
	text  strings.Builder
	limit int
	stop  context.CancelCauseFunc
}

func (c *capped) Write(p []byte) (int, error) {
	if c.limit == 0 || c.text.Len()+len(p) <= c.limit {
		return c.text.Write(p)
	}
	if c.stop != nil {
		c.stop(fmt.Errorf("the change is %w: the limit is %s of diff", ErrTooLarge, megabytes(int64(c.limit))))
	}
	return len(p), nil
}
