package workspace

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

const emptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

func fileTooLarge(limit int64) error {
	return fmt.Errorf("%w: the limit for one file is %s", ErrTooLarge, megabytes(limit))
}

// readPart reads a tree or blob that a present commit names, and so must exist.
func (r *Repo) readPart(id plumbing.Hash) ([]byte, error) {
	_, content, err := r.read(id)
	if errors.Is(err, ErrNoRef) {
		err = r.condemn(fmt.Errorf("object %s is missing", id))
	}
	return content, err
}

func encoded(kind plumbing.ObjectType, content []byte) *plumbing.MemoryObject {
	var memory plumbing.MemoryObject
	memory.SetType(kind)
	_, _ = memory.Write(content)
	return &memory
}

// write reads the object back: go-git keeps a file that is already there, even
// one that a power cut left empty.
func (r *Repo) write(o plumbing.EncodedObject) (plumbing.Hash, error) {
	id, err := filesystem.NewStorage(osfs.New(r.gitDir), nil).SetEncodedObject(o)
	if err == nil {
		_, err = r.readPart(id)
	}
	return id, err
}

// commit reads a commit, or the commit that a tag names.
func (r *Repo) commit(id string) (*object.Commit, error) {
	if err := checkIDs(id); err != nil {
		return nil, err
	}
	kind, content, err := r.read(plumbing.NewHash(id))
	if err != nil {
		return nil, err
	}
	var tag object.Tag
	if tag.Decode(encoded(kind, content)) == nil {
		return r.commit(tag.Target.String())
	}
	var commit object.Commit
	if err := commit.Decode(encoded(kind, content)); err != nil {
		return nil, fmt.Errorf("%s is not a commit: %w", id, err)
	}
	return &commit, nil
}

func (r *Repo) peel(id string) (string, error) {
	commit, err := r.commit(id)
	if err != nil {
		return "", err
	}
	return commit.Hash.String(), nil
}

// present returns nil if the commit and its top folder can be read.
func (r *Repo) present(id string) error {
	commit, err := r.commit(id)
	if err == nil {
		_, err = r.readPart(commit.TreeHash)
	}
	return err
}

// Tree returns the id of a present commit's tree. That of "" is the empty tree.
func (r *Repo) Tree(commit string) (string, error) {
	if commit == "" {
		return emptyTree, nil
	}
	read, err := r.commit(commit)
	if err != nil {
		return "", err
	}
	return read.TreeHash.String(), nil
}

// HasTree reports whether the mirror holds a tree.
func (r *Repo) HasTree(id string) bool {
	kind, _, err := r.read(plumbing.NewHash(id))
	return err == nil && kind == plumbing.TreeObject
}

// checkIDs keeps anything but full object ids out of git's arguments.
func checkIDs(ids ...string) error {
	if i := slices.IndexFunc(ids, notID); i >= 0 {
		return fmt.Errorf("%q is not a full commit id", ids[i])
	}
	return nil
}

func notID(text string) bool { return !plumbing.IsHash(text) }
