package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions"
)

const submoduleMode = "160000"

// diffTree compares two commits or trees, of which "" is the empty tree.
func (r *Repo) diffTree(ctx context.Context, from, to string, options ...string) (string, error) {
	from, to = cmp.Or(from, emptyTree), cmp.Or(to, emptyTree)
	if err := checkIDs(from, to); err != nil || from == to {
		return "", err
	}
	// An id that was never fetched is ErrNoRef, where git would suggest damage.
	for _, id := range []string{from, to} {
		if _, _, err := r.read(folder(id).Hash); err != nil {
			return "", err
		}
	}
	args := append([]string{"diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"}, options...)
	return r.run(ctx, call{args: append(args, from, to, "--"), limit: r.manager.Limits.DiffBytes})
}

func (l Limits) checkChanged(files int) error {
	if files > l.ChangedFiles {
		return fmt.Errorf("the change is %w: the limit is %d files", ErrTooLarge, l.ChangedFiles)
	}
	return nil
}

// Diff returns the change between two commits or trees.
func (r *Repo) Diff(ctx context.Context, from, to string) (extensions.Change, error) {
	out, err := r.diffTree(ctx, from, to, "--find-renames", "-z", "--raw", "--patch")
	if err != nil || out == "" {
		return nil, err
	}
	// Names come from the listing, where nothing is quoted, and pair with the patches by order.
	listing, patches, _ := strings.Cut(out, "\x00\x00")
	var change extensions.Change
	for fields := strings.Split(listing, "\x00"); len(fields) > 0; {
		header := strings.Fields(strings.TrimPrefix(fields[0], ":"))
		oldMode, newMode, status := header[0], header[1], header[4][0]
		file := extensions.FileChange{OldPath: fields[1], Path: fields[1], Created: status == 'A', Deleted: status == 'D'}
		if fields = fields[2:]; status == 'R' {
			file.Path, fields = fields[0], fields[1:]
		}
		file.Patch, patches = cutPatch(patches)
		shown := file.Patch
		if status == 'T' { // A file that became a link, say, is deleted and then created.
			shown, patches = cutPatch(patches)
			file.Patch += shown
		}
		switch {
		case newMode == submoduleMode, file.Deleted && oldMode == submoduleMode:
			file.Opaque = "submodule"
		case strings.Contains(shown, "\nBinary files "):
			file.Opaque = "binary"
		case showsOnlyPointer(shown):
			file.Opaque = "LFS object"
		}
		change = append(change, file)
		if err := r.manager.Limits.checkChanged(len(change)); err != nil {
			return nil, err
		}
	}
	if patches != "" {
		return nil, errors.New("git printed a diff that does not match its list of files")
	}
	return change, nil
}

// cutPatch takes the first file's patch. No content can pass for a header,
// since each line of it starts with a space, a plus or a minus.
func cutPatch(patches string) (first, rest string) {
	first = patches
	if end := strings.Index(patches, "\ndiff --git "); end >= 0 {
		first, rest = patches[:end+1], patches[end+1:]
	}
	// go-gitdiff cannot find the end of a quoted name that ends in a backslash.
	if header, _, _ := strings.Cut(first, "\n@@ "); strings.Contains(header, `\\"`) {
		first = strings.ReplaceAll(header, `\\`, `\134`) + first[len(header):]
	}
	return first, rest
}

// showsOnlyPointer is strict, or code could hide from judges behind a pointer's first line.
func showsOnlyPointer(patch string) bool {
	_, hunk, _ := strings.Cut(patch, "\n@@ ")
	_, hunk, _ = strings.Cut(hunk, "\n")
	for line := range strings.Lines(hunk) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line[1:], "\n"), " ")
		switch {
		case key == "version" && value == "https://git-lfs.github.com/spec/v1":
		case key == "oid" && strings.Trim(strings.TrimPrefix(value, "sha256:"), "0123456789abcdef") == "":
		case key == "size" && strings.Trim(value, "0123456789") == "":
		default:
			return false
		}
	}
	return strings.Contains(hunk, "version ")
}

// ChangeDigest identifies a change by its paths and their modes and blobs before
// and after. A squash keeps it, and so does a rebase past changes to other files.
func (r *Repo) ChangeDigest(ctx context.Context, from, to string) (string, error) {
	listing, err := r.diffTree(ctx, from, to, "--no-renames", "-z", "--raw", "--no-abbrev")
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(listing))), nil
}

// Patch returns the change in the form that Apply takes. It need not be UTF-8.
func (r *Repo) Patch(ctx context.Context, from, to string) ([]byte, error) {
	patch, err := r.diffTree(ctx, from, to, "--no-renames", "--binary", "--full-index")
	return []byte(patch), err
}

// Apply returns the tree that a patch makes of a commit, or ErrConflict.
func (r *Repo) Apply(ctx context.Context, onto string, patch []byte) (tree string, err error) {
	if tree, err = r.Tree(onto); err != nil || len(patch) == 0 {
		return tree, err
	}
	scratch, err := os.MkdirTemp(r.dir, "apply-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	env := []string{"GIT_INDEX_FILE=" + filepath.Join(scratch, "index")}
	if _, err := r.run(ctx, call{env: env, args: []string{"read-tree", tree}}); err != nil {
		return "", err
	}
	_, err = r.run(ctx, call{env: env, args: []string{"apply", "--cached", "--whitespace=nowarn"}, stdin: patch})
	if exitedWith(err, 1) || says(err, "appears as both a file and as a directory") {
		return "", fmt.Errorf("%w: %w", ErrConflict, err)
	}
	if err != nil {
		return "", err
	}
	tree, err = r.run(ctx, call{env: env, args: []string{"write-tree"}})
	return strings.TrimSpace(tree), err
}
