package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	branches = "refs/heads/"
	// maxPacks is how many downloads pile up before the small ones are merged.
	maxPacks = 50

	// receivePack takes a push into the user's repository without its hooks,
	// and without touching the branch that is checked out.
	receivePack = "git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c receive.denyCurrentBranch=refuse -c receive.autogc=false receive-pack"
)

// Fetch returns the commit that a full ref name points to on the remote, and
// makes it present. A local repository also takes any revision, such as HEAD~2.
func (r *Repo) Fetch(ctx context.Context, ref string) (commit string, err error) {
	if r.local != "" {
		commit, err = userGit(ctx, r.local, "rev-parse", "--quiet", "--verify", "--end-of-options", ref+"^{commit}")
		if exitedWith(err, 1) {
			err = fmt.Errorf("%s: %w", ref, ErrNoRef)
		}
		return commit, err
	}
	if err := checkRef(ref); err != nil {
		return "", err
	}
	// Asking needs no lock and no pack, and the answer is often a commit that we have.
	if strings.HasPrefix(ref, branches) {
		if commit, err = r.tip(ctx, ref); err != nil {
			return "", err
		}
		if commit == "" {
			return "", fmt.Errorf("%s: %w", ref, ErrNoRef)
		}
		return commit, r.Ensure(ctx, commit)
	}
	err = r.healing(ctx, func() error {
		return r.exclusively(ctx, func() error {
			if err := r.download(ctx, 1, "+"+ref+":"+keeper(ref)); err != nil {
				return err
			}
			id, err := os.ReadFile(filepath.Join(r.gitDir, keeper(ref)))
			if err == nil {
				commit, err = r.peel(strings.TrimSpace(string(id)))
			}
			return err
		})
	})
	return commit, err
}

// Ensure fetches a commit by its id unless it is present.
func (r *Repo) Ensure(ctx context.Context, commit string) error { return r.ensure(ctx, commit, 1) }

// EnsurePushable is Ensure for a commit that no ref of the host leads to yet. It
// brings the parent too, since a host refuses a push whose history ends there.
func (r *Repo) EnsurePushable(ctx context.Context, commit string) error {
	return r.ensure(ctx, commit, 2)
}

func (r *Repo) ensure(ctx context.Context, commit string, depth int) error {
	if err := checkIDs(commit); err != nil {
		return err
	}
	return r.healing(ctx, func() error {
		if err := r.present(commit); r.local != "" || err == nil && r.sound() && len(r.unfinished()) == 0 {
			return err
		}
		return r.exclusively(ctx, func() error {
			if err := r.present(commit); !errors.Is(err, ErrNoRef) {
				return err
			}
			if err := r.download(ctx, depth, "+"+commit+":"+keeper(commit)); err != nil {
				return err
			}
			err := r.present(commit)
			if errors.Is(err, ErrNoRef) {
				return r.condemn(errors.New("a fetched commit cannot be read"))
			}
			return err
		})
	})
}

// keeper is the ref that tells later fetches what we have. There are 256 of
// them, shared by chance, so that they never pile up and no two names clash.
func keeper(name string) string {
	return fmt.Sprintf("refs/fetched/%.1x", sha256.Sum256([]byte(name)))
}

// download must be called within exclusively.
func (r *Repo) download(ctx context.Context, depth int, refspecs ...string) error {
	if len(r.glob("objects/pack/*.pack")) > maxPacks {
		if _, err := r.git(ctx, "repack", "-d", "-q", "-n", "--geometric=2"); err != nil {
			return err
		}
	}
	args := []string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc", "--no-write-fetch-head",
		"--depth=" + strconv.Itoa(depth), "--", r.remote.URL}
	_, err := r.network(ctx, append(args, refspecs...)...)
	for _, name := range r.glob("objects/pack/tmp_pack_*") {
		name, limit := filepath.Join(r.gitDir, name), r.manager.Limits.FetchBytes
		if cutOff, _ := os.Stat(name); cutOff != nil && cutOff.Size() >= limit&^511 {
			err = fmt.Errorf("the repository is %w: the limit for one download is %s", ErrTooLarge, megabytes(limit))
		}
		_ = os.Remove(name)
	}
	if says(err, "couldn't find remote ref", "not our ref", "unadvertised object") {
		name, _, _ := strings.Cut(strings.TrimPrefix(refspecs[0], "+"), ":")
		return fmt.Errorf("%s: %w", name, ErrNoRef)
	}
	return err
}

// Refs maps the remote's refs to their ids. Patterns are those of git ls-remote.
func (r *Repo) Refs(ctx context.Context, patterns ...string) (map[string]string, error) {
	args := []string{"ls-remote", "--refs"}
	if len(patterns) > 0 && !slices.ContainsFunc(patterns, func(p string) bool { return !strings.HasPrefix(p, branches) }) {
		args = append(args, "--heads") // Or the host would list every change request's refs too.
	}
	var out string
	err := r.healing(ctx, func() (err error) {
		out, err = r.network(ctx, slices.Concat(args, []string{"--", r.remote.URL}, patterns)...)
		return err
	})
	if err != nil {
		return nil, err
	}
	refs := map[string]string{}
	for line := range strings.Lines(out) {
		id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		refs[name] = id
	}
	return refs, nil
}

func (r *Repo) tip(ctx context.Context, ref string) (string, error) {
	refs, err := r.Refs(ctx, ref)
	return refs[ref], err
}

// Push moves ref from expected to commit, or fails with ErrMoved. An empty
// expected means that ref must not exist, and an empty commit deletes it. A ref
// that is already at commit is success, so a push can safely be repeated.
func (r *Repo) Push(ctx context.Context, commit, ref, expected string) error {
	ids := slices.DeleteFunc([]string{commit, expected}, func(id string) bool { return id == "" })
	if err := errors.Join(checkRef(ref), checkIDs(ids...)); err != nil {
		return err
	}
	args := []string{"push", "--quiet", "--no-verify", "--recurse-submodules=no", "--force-with-lease=" + ref + ":" + expected}
	if r.local != "" {
		args = append(args, "--receive-pack="+receivePack)
	}
	_, refusal := r.network(ctx, append(args, "--", r.remote.URL, commit+":"+ref)...)
	if refusal == nil {
		return nil
	}
	// Hosts word a lost race in many ways, and a reply can be lost: look instead.
	switch now, err := r.tip(ctx, ref); {
	case err == nil && now == commit:
		return nil
	case err == nil && now != expected, says(refusal, "(stale info)"):
		return fmt.Errorf("%s: %w", strings.TrimPrefix(ref, branches), ErrMoved)
	}
	return refusal
}

// checkRef applies the rules of git check-ref-format, which also keep a name
// from being read as a refspec or a pattern.
func checkRef(ref string) error {
	valid := strings.HasPrefix(ref, "refs/") && !strings.HasSuffix(ref, ".") &&
		!strings.ContainsFunc(ref, func(r rune) bool { return r <= ' ' || strings.ContainsRune("\x7f~^:?*[\\", r) })
	for _, banned := range []string{"..", "@{", "//", "/.", ".lock/"} {
		valid = valid && !strings.Contains(ref+"/", banned)
	}
	if !valid {
		return fmt.Errorf("%q is not a ref name that git accepts: %w", ref, ErrNoRef)
	}
	return nil
}
