package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/snodo-bot/snodo-bot/engine/sandbox"
	"github.com/snodo-bot/snodo-bot/engine/sandbox/egress"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/project"
)

const (
	prepareTimeout = 30 * time.Minute
	// warmGo compiles the packages and their tests, and runs none. Code that does not compile is for the tests to report.
	warmGo    = "go test -exec=true ./..."
	stateFile = "state.json"
)

// prepared is what preparing the default branch left behind: $HOME, and new
// files and folders in the checkout, which are kept under their index in Layers.
type prepared struct {
	// Digest is that of the recipe, and is empty when there was nothing to prepare.
	Digest string
	Layers []string
	// Reached lists the hosts and private sources that it needed.
	Reached []string

	built *built
}

// recipe is how some files get their dependencies.
type recipe struct {
	project.Preparation
	manifests []string
	digest    string
}

// Prepare builds the default branch's dependencies, unless they are built already.
// The history that commands see is fetched meanwhile, and while the model thinks.
func (w *Workspace) Prepare(ctx context.Context) error {
	if w.env != nil && w.env.Trusted != "" {
		w.repo.background.Go(func() {
			history, _ := w.repo.history(ctx, w.env.Trusted, w.env) // the first command tries again, and reports a failure
			history.release()
		})
	}
	state, err := w.repo.prepared(ctx, w.env)
	if err == nil {
		state.built.release()
	}
	return err
}

// recipe has no command when there is nothing to prepare.
func (e *Environment) recipe(ctx context.Context, files extensions.Files) (r recipe, err error) {
	if r.Preparation, _ = project.Prepare(files); e.PrepareCommand != nil {
		r.Command = strings.TrimSpace(*e.PrepareCommand)
	}
	if r.Command == "" || strings.EqualFold(r.Command, "none") {
		r.Command = ""
		return r, nil
	}
	paths, err := files.Paths(ctx)
	// A script that the command runs decides as much as a manifest does.
	named := strings.Fields(strings.ReplaceAll(r.Command, "./", ""))
	if slices.Contains(named, "make") {
		named = append(named, "Makefile")
	}
	sum := sha256.New()
	fmt.Fprintf(sum, "%q", r.Command)
	for _, name := range paths {
		if (project.IsManifest(name) || slices.Contains(named, name)) && ctx.Err() == nil {
			r.manifests = append(r.manifests, name)
			fmt.Fprintf(sum, "%q%x", name, hashFile(files, name))
		}
	}
	r.digest = fmt.Sprintf("%x", sum.Sum(nil))
	return r, cmp.Or(err, ctx.Err())
}

// hashFile takes a file that cannot be read as empty.
func hashFile(files fs.FS, name string) []byte {
	sum := sha256.New()
	if file, err := files.Open(name); err == nil {
		defer file.Close()
		_, _ = io.Copy(sum, file)
	}
	return sum.Sum(nil)
}

// prepared returns a state whose folder the caller releases.
func (r *Repo) prepared(ctx context.Context, env *Environment) (*prepared, error) {
	if env == nil || env.Trusted == "" {
		return &prepared{}, nil
	}
	if err := r.Ensure(ctx, env.Trusted); err != nil {
		return nil, err
	}
	trusted := r.At(env.Trusted, env)
	how, err := env.recipe(ctx, trusted)
	if err != nil || how.Command == "" {
		return &prepared{}, err
	}
	policy, err := env.policy()
	if err != nil {
		return nil, err
	}
	// Withdrawing a private source must also withdraw what was fetched from it.
	inputs := slices.Concat([]string{how.digest, string(policy.Tier), os.Getenv("PATH")}, slices.Sorted(slices.Values(policy.Env)))
	for _, source := range policy.Private {
		inputs = append(inputs, source.URL)
	}
	state := &prepared{}
	key := fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q", inputs)))
	if state.built, err = r.build(ctx, "prepared", key, func(dir string) error { return trusted.prepareInto(ctx, dir, how) }); err != nil {
		return nil, err
	}
	content, err := os.ReadFile(filepath.Join(state.built.dir, stateFile))
	if err == nil {
		err = json.Unmarshal(content, state)
	}
	if err != nil {
		state.built.release()
		return nil, fmt.Errorf("the prepared dependencies in %s are damaged; remove that folder: %w", state.built.dir, err)
	}
	return state, nil
}

// prepareInto is the only place where code may reach any public address, or write what other runs read.
func (w *Workspace) prepareInto(ctx context.Context, dir string, how recipe) error {
	c, err := w.Edit(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	s, err := c.startSession(ctx, w.env, &prepared{})
	if err != nil {
		return err
	}
	c.processes.session = s
	policy := s.spec.Policy
	exit, err := s.fetch(ctx, extensions.Shell(how.Command, prepareTimeout), egress.Rules{Named: policy.Egress, Public: []string{"*"}, Private: policy.Private})
	if err != nil {
		return err
	}
	if exit.Code != 0 {
		return fmt.Errorf("preparing the default branch's dependencies with `%s` %s:\n%s", how.Command, ending(exit), lastLines(exit.Output))
	}
	if slices.Contains(how.manifests, "go.mod") && policy.Tier != sandbox.None {
		if _, err := s.run(ctx, extensions.Shell(warmGo, prepareTimeout), ""); err != nil {
			return err
		}
	}
	s.box.Close()
	state := prepared{Digest: how.digest, Reached: s.reached}
	if state.Layers, err = c.additions(ctx); err != nil {
		return err
	}
	for i, name := range state.Layers {
		if err := os.Rename(filepath.Join(s.spec.Dir, name), filepath.Join(dir, strconv.Itoa(i))); err != nil {
			return err
		}
	}
	if err := os.Rename(filepath.Join(s.spec.Scratch, sandbox.HomeDir), filepath.Join(dir, sandbox.HomeDir)); err != nil {
		return err
	}
	kept, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer kept.Close()
	unlock(kept, sandbox.HomeDir) // Go's read-only folders would stop an operator's rm -r.
	content, _ := json.Marshal(state)
	return kept.WriteFile(stateFile, content, 0o600)
}

// additions lists the topmost files and folders that the commit lacks.
func (c *Checkout) additions(ctx context.Context) (names []string, err error) {
	stamps, err := c.stamps()
	if err != nil {
		return nil, err
	}
	err = c.walk(ctx, func(f found) bool {
		mode := stamps[f.path].mode
		if mode == filemode.Empty && !isGitDir(f.Name()) && f.Name() != "__pycache__" {
			names = append(names, f.path)
		}
		return f.IsDir() && mode == filemode.Dir
	})
	return names, err
}

func ending(exit extensions.Exit) string {
	switch {
	case exit.TimedOut:
		return "timed out"
	case exit.Limit != "":
		return "went over the sandbox's limit on " + exit.Limit
	}
	return fmt.Sprintf("failed with exit code %d", exit.Code)
}

func lastLines(output string) string {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	return strings.Join(lines[max(len(lines)-20, 0):], "\n")
}
