package workspace

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// wholeHistory is the depth that git takes to mean all of it.
const wholeHistory = math.MaxInt32

// MergeBase returns the best common ancestor of two present commits, or
// ErrNoRef if they have none.
func (r *Repo) MergeBase(ctx context.Context, a, b string) (base string, err error) {
	for _, pair := range [][2]string{{a, b}, {b, a}} {
		commit, err := r.commit(pair[0])
		if err != nil {
			return "", err
		}
		if a == b || commit.NumParents() > 0 && commit.ParentHashes[0].String() == pair[1] {
			return pair[1], nil
		}
	}
	err = r.exclusively(ctx, func() error {
		for _, depth := range []int{32, 256, 4096, wholeHistory, 0} {
			out, err := r.git(ctx, "merge-base", a, b)
			if err != nil && !exitedWith(err, 1) {
				return err
			}
			base = strings.TrimSpace(out)
			cuts, err := r.cutsAbove(ctx, base, a, b)
			if err != nil || len(cuts) == 0 {
				return err
			}
			if err := r.deepen(ctx, depth, cuts...); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && base == "" {
		err = fmt.Errorf("a common ancestor of %.12s and %.12s: %w", a, b, ErrNoRef)
	}
	if err != nil {
		return "", err
	}
	return base, nil
}

// cutsAbove lists where the history of the tips is cut off before it reaches
// base. A better base could lie behind any such cut, and nowhere else.
func (r *Repo) cutsAbove(ctx context.Context, base string, tips ...string) ([]string, error) {
	shallow, err := os.ReadFile(r.shallowFile())
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	args := append([]string{"rev-list", "--max-parents=0"}, tips...)
	if base != "" {
		args = append(args, "^"+base)
	}
	roots, err := r.git(ctx, append(args, "--")...)
	return slices.DeleteFunc(strings.Fields(roots), func(id string) bool {
		commit, err := r.commit(id)
		return !strings.Contains(string(shallow), id) || err == nil && commit.NumParents() == 0
	}), err
}

var errShallow = errors.New("the repository is a shallow clone that lacks the history needed: run git fetch --unshallow")

// deepen must be called within exclusively. A depth of 0 gives up.
func (r *Repo) deepen(ctx context.Context, depth int, commits ...string) error {
	if r.local != "" || depth == 0 {
		return errShallow
	}
	return r.download(ctx, depth, commits...)
}

// ancestry returns up to n commits, from id back along first parents.
func (r *Repo) ancestry(ctx context.Context, id string, n int) (line []*object.Commit, err error) {
	for len(line) < n && ctx.Err() == nil {
		commit, err := r.commit(id)
		if errors.Is(err, ErrNoRef) && len(line) > 0 {
			child := line[len(line)-1].Hash.String()
			err = r.exclusively(ctx, func() error { return r.deepen(ctx, min(n-len(line), wholeHistory-1)+1, child) })
			if errors.Is(err, errShallow) {
				break
			}
			if err == nil {
				commit, err = r.commit(id)
			}
		}
		if err != nil {
			return nil, err
		}
		if line = append(line, commit); commit.NumParents() == 0 {
			break
		}
		id = commit.ParentHashes[0].String()
	}
	return line, context.Cause(ctx)
}

// Log returns up to n commits along first parents, so the one at i is HEAD~i.
func (w *Workspace) Log(ctx context.Context, n int) ([]extensions.Commit, error) {
	if w.commit == "" {
		return nil, nil
	}
	line, err := w.repo.ancestry(ctx, w.commit, n)
	var log []extensions.Commit
	for _, commit := range line {
		subject, _, _ := strings.Cut(strings.TrimSpace(commit.Message), "\n")
		log = append(log, extensions.Commit{ID: commit.Hash.String(), Author: commit.Author.Name, Subject: strings.TrimSpace(subject), Time: commit.Author.When})
	}
	return log, err
}

// resolve takes only this commit's own history: the mirror also holds other runs' work.
func (w *Workspace) resolve(ctx context.Context, ref string) (string, error) {
	refused := fmt.Errorf("%q is not HEAD, HEAD~n or the id of an ancestor: %w", ref, ErrNoRef)
	if ref == "HEAD" {
		return w.commit, nil
	}
	if ref == "HEAD^" || ref == "HEAD~" {
		ref = "HEAD~1"
	}
	if count, ok := strings.CutPrefix(ref, "HEAD~"); ok {
		n, err := strconv.ParseUint(count, 10, 16)
		if err != nil {
			return "", refused
		}
		log, err := w.Log(ctx, int(n)+1)
		if err != nil {
			return "", err
		}
		if len(log) <= int(n) {
			return "", fmt.Errorf("%s: %w", ref, ErrNoRef)
		}
		return log[n].ID, nil
	}
	id := strings.ToLower(ref)
	if len(id) < 4 || strings.Trim(id, "0123456789abcdef") != "" {
		return "", refused
	}
	if checkIDs(id) != nil {
		full, err := w.repo.git(ctx, "rev-parse", "--quiet", "--verify", id+"^{commit}")
		if err != nil {
			return "", refused
		}
		id = strings.TrimSpace(full)
	}
	if err := w.repo.Ensure(ctx, id); err != nil {
		return "", err
	}
	if base, err := w.repo.MergeBase(ctx, w.commit, id); base != id {
		return "", errors.Join(refused, err)
	}
	return id, nil
}
