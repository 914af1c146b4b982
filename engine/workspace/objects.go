package workspace

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"syscall"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

const emptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

// objects reads and writes git objects without starting a process.
type objects struct {
	dir, borrowed string

	mu     sync.Mutex // go-git's storage is not safe for concurrent use.
	stores []*filesystem.Storage
}

func openStore(dir string) *filesystem.Storage {
	return filesystem.NewStorageWithOptions(osfs.New(dir), cache.NewObjectLRU(4*cache.MiByte), filesystem.Options{AlternatesFS: osfs.New("/")})
}

func (o *objects) forget() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stores = nil
}

func (o *objects) read(id plumbing.Hash, limit int64) (kind plumbing.ObjectType, content []byte, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, store := range o.stores {
		if kind, content, err = readFrom(store, id, limit); err == nil {
			return kind, content, nil
		}
	}
	// go-git lists packs once, and git may since have added or merged some.
	o.stores = nil
	for _, dir := range []string{o.borrowed, o.dir} {
		if dir != "" {
			o.stores = append(o.stores, openStore(dir))
		}
	}
	for _, store := range o.stores {
		if kind, content, err = readFrom(store, id, limit); !errors.Is(err, plumbing.ErrObjectNotFound) {
			break
		}
	}
	return kind, content, err
}

func readFrom(store *filesystem.Storage, id plumbing.Hash, limit int64) (plumbing.ObjectType, []byte, error) {
	encoded, err := store.EncodedObject(plumbing.AnyObject, id)
	if err != nil {
		return 0, nil, err
	}
	if encoded.Size() > limit {
		return 0, nil, fileTooLarge(limit)
	}
	reader, err := encoded.Reader()
	if err != nil {
		return 0, nil, err
	}
	defer reader.Close()
	content := make([]byte, encoded.Size())
	if _, err = io.ReadFull(reader, content); err == nil && plumbing.ComputeHash(encoded.Type(), content) != id {
		err = errors.New("its content is not what its id says")
	}
	return encoded.Type(), content, err
}

func fileTooLarge(limit int64) error {
	return fmt.Errorf("%w: the limit for one file is %s", ErrTooLarge, megabytes(limit))
}

// read returns ErrNoRef for an object that is absent.
func (r *Repo) read(id plumbing.Hash) (plumbing.ObjectType, []byte, error) {
	if id.String() == emptyTree {
		return plumbing.TreeObject, nil, nil
	}
	kind, content, err := r.objects.read(id, r.manager.Limits.FileBytes)
	// Running out of descriptors, say, is no sign of damage.
	_, refused := errors.AsType[syscall.Errno](err)
	switch {
	case errors.Is(err, plumbing.ErrObjectNotFound), errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("%s: %w", id, ErrNoRef)
	case err != nil && !refused && !errors.Is(err, ErrTooLarge):
		err = r.condemn(fmt.Errorf("read %s: %w", id, err))
	}
	return kind, content, err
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

func (r *Repo) write(o plumbing.EncodedObject) (plumbing.Hash, error) {
	return openStore(r.gitDir).SetEncodedObject(o)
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

// checkIDs keeps anything but full object ids out of git's arguments.
func checkIDs(ids ...string) error {
	for _, id := range ids {
		if !plumbing.IsHash(id) {
			return fmt.Errorf("%q is not a full commit id", id)
		}
	}
	return nil
}
