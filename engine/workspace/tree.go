package workspace

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// entry is a name in a tree. Its zero value stands for nothing being there.
type entry = object.TreeEntry

func folder(tree string) entry { return entry{Mode: filemode.Dir, Hash: plumbing.NewHash(tree)} }

// children lists a folder. Anything else has none.
func (r *Repo) children(parent entry) ([]entry, error) {
	if parent.Mode != filemode.Dir {
		return nil, nil
	}
	content, err := r.readPart(parent.Hash)
	if err != nil {
		return nil, err
	}
	var tree object.Tree
	err = tree.Decode(encoded(plumbing.TreeObject, content))
	return tree.Entries, err
}

func named(entries []entry, name string) entry {
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.Name == name }); i >= 0 {
		return entries[i]
	}
	return entry{}
}

// lookup finds a path without following links.
func (r *Repo) lookup(at entry, name string) (entry, error) {
	for part := range strings.SplitSeq(name, "/") {
		entries, err := r.children(at)
		if err != nil {
			return entry{}, err
		}
		at = named(entries, part)
	}
	return at, nil
}

// files visits what lies under root, less the folders that are the same under
// known. A few small trees can name billions of files, hence the limit.
func (r *Repo) files(ctx context.Context, root, known entry, visit func(path string, id plumbing.Hash)) error {
	var walk func(prefix string, dir, known entry) error
	room := r.manager.Limits.Files
	walk = func(prefix string, dir, known entry) error {
		if dir.Hash == known.Hash || ctx.Err() != nil {
			return context.Cause(ctx)
		}
		entries, err := r.children(dir)
		if err != nil {
			return err
		}
		if room -= len(entries); room < 0 || len(prefix) > maxPath {
			return fmt.Errorf("the repository is %w: the limits are %d files and paths of %d bytes", ErrTooLarge, r.manager.Limits.Files, maxPath)
		}
		before, _ := r.children(known) // It only saves work.
		for _, e := range entries {
			if e.Mode == filemode.Dir {
				if err := walk(prefix+e.Name+"/", e, named(before, e.Name)); err != nil {
					return err
				}
			} else if e.Mode != filemode.Submodule {
				visit(prefix+e.Name, e.Hash)
			}
		}
		return nil
	}
	return walk("", root, known)
}

// checkSize refuses a tree before it is written out. A small download can name one large file many times.
func (r *Repo) checkSize(ctx context.Context, root, known entry) error {
	var ids []byte
	if err := r.files(ctx, root, known, func(_ string, id plumbing.Hash) { ids = fmt.Appendln(ids, id) }); err != nil || ids == nil {
		return err
	}
	sizes, err := r.run(ctx, call{args: []string{"cat-file", "--buffer", "--batch-check=%(objectsize)"}, stdin: ids})
	room := r.manager.Limits.CheckoutBytes
	for line := range strings.Lines(sizes) {
		size, _ := strconv.ParseInt(strings.TrimSpace(line), 10, 64) // a missing file is for the checkout to report
		if room -= size; room < 0 {
			return fmt.Errorf("the repository is %w: the limit for a checkout is %s", ErrTooLarge, megabytes(r.manager.Limits.CheckoutBytes))
		}
	}
	return err
}

// edited writes the tree that has the given entries at their paths, and nothing
// where the entry is zero. Only the folders on those paths are read.
func (r *Repo) edited(dir entry, edits map[string]entry) (entry, error) {
	before, err := r.children(dir)
	if err != nil {
		return entry{}, err
	}
	byName := map[string]entry{}
	for _, e := range before {
		byName[e.Name] = e
	}
	below := map[string]map[string]entry{}
	for name, e := range edits {
		first, rest, deeper := strings.Cut(name, "/")
		if !deeper {
			byName[name] = e
			continue
		}
		if below[first] == nil {
			below[first] = map[string]entry{}
		}
		below[first][rest] = e
	}
	for name, edits := range below {
		sub, err := r.edited(byName[name], edits)
		switch {
		case err != nil:
			return entry{}, err
		case sub.Hash.String() != emptyTree:
			byName[name] = sub
		case byName[name].Mode == filemode.Dir: // Otherwise a file has taken the folder's place.
			delete(byName, name)
		}
	}
	maps.DeleteFunc(byName, func(_ string, e entry) bool { return e.Mode == filemode.Empty })
	var tree object.Tree
	for name, e := range byName {
		e.Name = name
		tree.Entries = append(tree.Entries, e)
	}
	sort.Sort(object.TreeEntrySorter(tree.Entries))
	var out plumbing.MemoryObject
	if err := tree.Encode(&out); err != nil {
		return entry{}, err
	}
	id, err := r.write(&out)
	return entry{Mode: filemode.Dir, Hash: id}, err
}

// WithFile returns the tree of commit with one file written. An executable stays one.
func (r *Repo) WithFile(_ context.Context, commit, path string, content []byte) (tree string, err error) {
	if path, err = cleanPath("write", path); err != nil {
		return "", err
	}
	if tree, err = r.Tree(commit); err != nil {
		return "", err
	}
	file, err := r.lookup(folder(tree), path)
	if err != nil {
		return "", err
	}
	if file.Mode == filemode.Dir || path == "." {
		return "", fmt.Errorf("%s is a folder", path)
	}
	if file.Mode != filemode.Executable {
		file.Mode = filemode.Regular
	}
	if file.Hash, err = r.write(encoded(plumbing.BlobObject, content)); err != nil {
		return "", err
	}
	root, err := r.edited(folder(tree), map[string]entry{path: file})
	return root.Hash.String(), err
}

const maxPath = 4096

// cleanPath refuses a path that leaves the tree or enters a .git.
func cleanPath(op, name string) (string, error) {
	clean := path.Clean(name)
	if !validPath(clean) || slices.ContainsFunc(strings.Split(clean, "/"), isGitDir) {
		return "", fmt.Errorf("%s %q: a path must be relative, inside the repository and outside .git: %w", op, name, fs.ErrInvalid)
	}
	return clean, nil
}

// validPath is fs.ValidPath for git's names, which need not be UTF-8.
func validPath(name string) bool {
	return fs.ValidPath(strings.ToValidUTF8(name, "?")) && len(name) <= maxPath && !strings.ContainsRune(name, 0)
}

// isGitDir also knows the spellings that Windows takes for .git, as git does.
func isGitDir(name string) bool {
	if end := strings.IndexAny(name, `:\`); end >= 0 {
		name = name[:end]
	}
	name = strings.TrimRight(name, ". ")
	return strings.EqualFold(name, ".git") || strings.EqualFold(name, "git~1")
}
