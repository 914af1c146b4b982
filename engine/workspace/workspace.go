package workspace

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/snodo-bot/snodo-bot/extensions"
)

const maxLinks = 40

var errEscapes = errors.New("a link leads out of the repository")

// Workspace is a repository at one commit, read from git's objects.
type Workspace struct {
	repo   *Repo
	commit string
	env    *Environment
}

// At returns the files of a present commit. Those of "" are none.
func (r *Repo) At(commit string, env *Environment) *Workspace {
	return &Workspace{repo: r, commit: commit, env: env}
}

// At moves to HEAD, HEAD~n or the id of an ancestor.
func (w *Workspace) At(ctx context.Context, ref string) (extensions.Workspace, error) {
	commit, err := w.resolve(ctx, ref)
	if err != nil {
		return nil, err
	}
	return w.repo.At(commit, w.env), nil
}

// DiffFrom returns the change from such a ref to here.
func (w *Workspace) DiffFrom(ctx context.Context, ref string) (extensions.Change, error) {
	from, err := w.resolve(ctx, ref)
	if err != nil {
		return nil, err
	}
	return w.repo.Diff(ctx, from, w.commit)
}

func (w *Workspace) root() (entry, error) {
	tree, err := w.repo.Tree(w.commit)
	return folder(tree), err
}

// Paths lists every file and link, sorted.
func (w *Workspace) Paths(ctx context.Context) ([]string, error) {
	root, err := w.root()
	if err != nil {
		return nil, err
	}
	var paths []string
	err = w.repo.files(ctx, root, entry{}, func(path string, _ plumbing.Hash) { paths = append(paths, path) })
	slices.Sort(paths)
	return paths, err
}

// Open follows links that stay inside the tree. A submodule is an empty folder.
func (w *Workspace) Open(name string) (fs.File, error) {
	found, err := w.follow(name)
	file := &treeFile{repo: w.repo, entry: found}
	file.entry.Name = path.Base(name)
	if err == nil {
		err = file.load()
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return file, nil
}

func (w *Workspace) follow(name string) (entry, error) {
	if !validPath(name) {
		return entry{}, fs.ErrInvalid
	}
	root, err := w.root()
	if err != nil {
		return entry{}, err
	}
	trail, links := []entry{root}, 0
	for parts := strings.Split(name, "/"); len(parts) > 0; {
		part := parts[0]
		switch parts = parts[1:]; {
		case part == "" || part == ".":
			continue
		case part == ".." && len(trail) == 1:
			return entry{}, errEscapes
		case part == "..":
			trail = trail[:len(trail)-1]
			continue
		}
		next, err := w.repo.lookup(trail[len(trail)-1], part)
		switch {
		case err != nil:
			return entry{}, err
		case next.Mode == filemode.Empty:
			return entry{}, fs.ErrNotExist
		case next.Mode != filemode.Symlink:
			trail = append(trail, next)
			continue
		}
		target, err := w.repo.readPart(next.Hash)
		switch links++; {
		case err != nil:
			return entry{}, err
		case links > maxLinks || len(target) > maxPath:
			return entry{}, syscall.ELOOP
		case path.IsAbs(string(target)):
			return entry{}, errEscapes
		}
		parts = append(strings.Split(string(target), "/"), parts...)
	}
	return trail[len(trail)-1], nil
}

// treeFile is an entry of a tree as an fs.File, fs.DirEntry and fs.FileInfo.
type treeFile struct {
	repo     *Repo
	entry    entry
	content  bytes.Reader
	children []entry
}

func (f *treeFile) load() (err error) {
	if f.IsDir() {
		f.children, err = f.repo.children(f.entry)
		return err
	}
	content, err := f.repo.readPart(f.entry.Hash)
	f.content.Reset(content)
	return err
}

func (f *treeFile) Read(p []byte) (int, error) {
	if f.IsDir() {
		return 0, &fs.PathError{Op: "read", Path: f.Name(), Err: syscall.EISDIR}
	}
	return f.content.Read(p)
}

func (f *treeFile) ReadDir(n int) ([]fs.DirEntry, error) {
	switch {
	case !f.IsDir():
		return nil, &fs.PathError{Op: "readdir", Path: f.Name(), Err: syscall.ENOTDIR}
	case n > 0 && len(f.children) == 0:
		return nil, io.EOF
	case n <= 0 || n > len(f.children):
		n = len(f.children)
	}
	entries := make([]fs.DirEntry, n)
	for i := range entries {
		entries[i] = &treeFile{repo: f.repo, entry: f.children[i]}
	}
	f.children = f.children[n:]
	return entries, nil
}

func (f *treeFile) Mode() fs.FileMode {
	mode, _ := f.entry.Mode.ToOSFileMode()
	return mode
}

func (f *treeFile) Info() (fs.FileInfo, error) { return f, f.load() }
func (f *treeFile) Stat() (fs.FileInfo, error) { return f, nil }
func (f *treeFile) Close() error               { return nil }
func (f *treeFile) Name() string               { return f.entry.Name }
func (f *treeFile) Size() int64                { return f.content.Size() }
func (f *treeFile) Type() fs.FileMode          { return f.Mode().Type() }
func (f *treeFile) IsDir() bool                { return f.Mode().IsDir() }
func (f *treeFile) ModTime() time.Time         { return time.Time{} }
func (f *treeFile) Sys() any                   { return nil }
