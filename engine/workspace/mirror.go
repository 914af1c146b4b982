package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	// attributes outrank a repository's own, so that a checkout holds exactly
	// the committed bytes and a diff shows all of their text.
	attributes = "* -text -eol -filter -ident -working-tree-encoding !diff !merge\n"

	// settings keep each download as one pack, which arrives whole or not at
	// all, and never drop an object: a run's own commits have no ref.
	settings = `[core]
	repositoryFormatVersion = 0
	bare = true
	hooksPath = /dev/null
	fsmonitor = false
	attributesFile = /dev/null
	quotePath = false
[index]
	version = 2
[checkout]
	workers = 0
[fetch]
	unpackLimit = 1
[gc]
	auto = 0
[repack]
	writeBitmaps = false
[http]
	followRedirects = false
	postBuffer = 64m
	lowSpeedLimit = 1
	lowSpeedTime = 300
`
)

var errDamaged = errors.New("the local copy of the repository was damaged and is being rebuilt; try again")

// mirror is what the open Repos of one repository share.
type mirror struct {
	dir, gitDir string
	reader      reader
	// users is guarded by the Manager's mutex.
	users int
	// resetting maps a slot's folder to a channel that closes when it is free.
	resetting sync.Map
	// damaged counts the times that it has been condemned.
	damaged atomic.Int64
}

// soundMark exists from when a mirror is complete until damage is seen.
func (m *mirror) soundMark() string { return filepath.Join(m.gitDir, "sound") }

// condemn has the mirror rebuilt before its next fetch.
func (r *Repo) condemn(cause error) error {
	_ = os.Remove(r.soundMark())
	r.damaged.Add(1)
	if r.local != "" {
		cause = fmt.Errorf("%w (a partial clone needs git fetch --refetch --no-filter first)", cause)
	}
	return fmt.Errorf("%w: %w", errDamaged, cause)
}

// Damaged reports whether anyone has found the mirror damaged since this Repo
// was opened. That can fail its work in any way, and a new Repo is sound.
func (r *Repo) Damaged() bool { return r.damaged.Load() != r.damagedBefore }

func (m *mirror) sound() bool {
	config, _ := os.ReadFile(filepath.Join(m.gitDir, "config"))
	rules, _ := os.ReadFile(filepath.Join(m.gitDir, "info", "attributes"))
	shallow, _ := os.ReadFile(filepath.Join(m.gitDir, "shallow"))
	_, err := os.Stat(m.soundMark())
	return err == nil && string(config) == settings && string(rules) == attributes && !slices.ContainsFunc(strings.Fields(string(shallow)), notID)
}

// repair makes an empty mirror in place of a missing or condemned one.
func (r *Repo) repair(ctx context.Context) error {
	if r.sound() {
		return nil
	}
	return r.exclusively(ctx, func() error { return nil })
}

// exclusively runs work that needs a sound mirror whose packs, refs and shallow
// boundary nobody else is changing.
func (r *Repo) exclusively(ctx context.Context, work func() error) error {
	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return err
	}
	held, err := waitLock(ctx, r.gitDir, exclusive)
	if err != nil {
		return err
	}
	defer held.release()
	if !r.sound() {
		if err := r.create(); err != nil {
			return fmt.Errorf("make the mirror: %w", err)
		}
	}
	// Whoever made these held the lock that is now ours, so it has died.
	leftovers := slices.Concat(r.glob("*.lock"), r.glob("refs/fetched/*.lock"), r.glob("objects/pack/tmp_pack_*"))
	unfinished := r.unfinished()
	for _, keep := range unfinished {
		pack := strings.TrimSuffix(keep, ".keep")
		leftovers = append(leftovers, pack+".idx", pack+".pack", keep)
	}
	for _, name := range leftovers {
		_ = os.Remove(filepath.Join(r.gitDir, name))
	}
	if len(unfinished) > 0 {
		r.reader.stop(false)
	}
	return work()
}

// unfinished lists git's marks on packs whose fetch has not ended. Their commits
// can be read, but the shallow file may not yet say that their parents cannot.
func (m *mirror) unfinished() []string { return m.glob("objects/pack/*.keep") }

func (m *mirror) glob(pattern string) []string {
	names, _ := fs.Glob(os.DirFS(m.gitDir), pattern)
	return names
}

// create does the work of git init --bare without a process or a template.
func (r *Repo) create() error {
	defer r.reader.stop(false)
	err := removeAll(r.gitDir)
	for _, dir := range []string{"info", "refs", "objects/info", "objects/pack"} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(r.gitDir, dir), 0o777))
	}
	files := map[string]string{"HEAD": "ref: refs/heads/none\n", "config": settings, "info/attributes": attributes}
	if r.local != "" {
		files["objects/info/alternates"] = filepath.Join(r.borrowed(), "objects") + "\n"
	}
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(r.gitDir, name), []byte(content), 0o666))
	}
	if err != nil {
		return err
	}
	return os.WriteFile(r.soundMark(), nil, 0o666)
}

// shallowFile lists the commits whose parents have not been fetched.
func (r *Repo) shallowFile() string {
	if r.local != "" {
		return filepath.Join(r.borrowed(), "shallow")
	}
	return filepath.Join(r.gitDir, "shallow")
}

// healing tries once more on a new mirror if work found the old one damaged.
func (r *Repo) healing(ctx context.Context, work func() error) error {
	err := work()
	if errors.Is(err, errDamaged) {
		if err = r.repair(ctx); err == nil {
			err = work()
		}
	}
	return err
}
