package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/object"
)

// Commands see this much history, or as far as the nearest tag if it is within tagDepth.
const (
	viewDepth = 20
	tagDepth  = 1000
)

// viewSettings ignore a file's owner, which is another inside the sandbox.
const viewSettings = `[core]
	repositoryFormatVersion = 0
	bare = false
	checkStat = minimal
[gc]
	auto = 0
[user]
	name = snodo-bot
	email = snodo-bot@localhost
`

// showHistory gives commands a git directory that is thrown away with the session.
// Its objects are copies, because the mirror also holds other runs' work.
func (s *session) showHistory(ctx context.Context) (err error) {
	c, r := s.checkout, s.checkout.repo
	commit, base := c.workspace.commit, cmp.Or(s.env.Trusted, c.workspace.commit)
	if commit == "" {
		return nil
	}
	if s.history, err = r.history(ctx, base, s.env); err != nil {
		return err
	}
	if s.spec.Objects = filepath.Join(s.history.dir, "objects"); r.lends(s.env) {
		s.spec.Objects = filepath.Join(r.borrowed(), "objects")
	}
	view := s.stateFile("git")
	tags, _ := os.ReadFile(filepath.Join(s.history.dir, "packed-refs"))
	baseCuts, _ := os.ReadFile(filepath.Join(s.history.dir, "shallow"))
	cuts, _ := os.ReadFile(r.shallowFile())
	if commit == base {
		cuts = nil
	}
	err = writeFiles(view, map[string]string{
		"HEAD": "ref: refs/heads/work\n", "refs/heads/work": commit + "\n", "packed-refs": string(tags), "shallow": string(baseCuts) + string(cuts),
		"config": viewSettings, "info/attributes": "* -text -eol -filter -ident -working-tree-encoding\n", "info/exclude": clutter,
		"objects/info/alternates": s.spec.Inside().Objects + "\n", "objects/pack/none": "",
	})
	if err == nil && commit != base {
		err = r.pack(ctx, view, commit, "^"+base)
	}
	return errors.Join(err, copyIndex(c.slot.index(), filepath.Join(view, "index")),
		c.root.RemoveAll(".git"), c.root.WriteFile(".git", []byte("gitdir: "+s.stateFileInside("git")+"\n"), 0o666))
}

// lends reports whether commands read the objects of the user's own repository.
func (r *Repo) lends(env *Environment) bool { return r.local != "" && env.Trusted != "" }

// history is what every session on a base shares. The caller releases it.
func (r *Repo) history(ctx context.Context, base string, env *Environment) (*built, error) {
	return r.build(ctx, "history", base, func(dir string) error {
		if err := r.Ensure(ctx, base); err != nil {
			return err
		}
		tags, err := r.nearestTags(ctx, base)
		if err != nil {
			env.note("Commands saw no tags and little history, which could not be fetched: " + err.Error())
		}
		cuts, _ := os.ReadFile(r.shallowFile())
		err = writeFiles(dir, map[string]string{"packed-refs": strings.Join(tags, ""), "shallow": string(cuts), "objects/pack/none": ""})
		if err != nil || r.lends(env) {
			return cmp.Or(err, ctx.Err())
		}
		for i, line := range tags {
			tags[i], _, _ = strings.Cut(line, " ")
		}
		return r.pack(ctx, dir, append(tags, base)...)
	})
}

// pack copies what the revisions reach into a git directory, down to that one's shallow boundary.
func (r *Repo) pack(ctx context.Context, gitDir string, revisions ...string) error {
	// Git writes a pack in its own object folder first, and a download clears the mirror's of unfinished ones.
	scratch, err := os.MkdirTemp(gitDir, "packing")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := writeFiles(scratch, map[string]string{"info/alternates": filepath.Join(r.gitDir, "objects") + "\n", "pack/none": ""}); err != nil {
		return err
	}
	_, err = r.run(ctx, call{
		args:  []string{"pack-objects", "--quiet", "--revs", "--window=0", "--delta-base-offset", filepath.Join(gitDir, "objects", "pack", "pack")},
		env:   []string{"GIT_SHALLOW_FILE=" + filepath.Join(gitDir, "shallow"), "GIT_OBJECT_DIRECTORY=" + scratch},
		stdin: []byte(strings.Join(revisions, "\n") + "\n"),
	})
	return err
}

// nearestTags fetches what git describe needs, and returns it as lines of packed-refs.
func (r *Repo) nearestTags(ctx context.Context, commit string) (lines []string, err error) {
	listing, err := r.network(ctx, "ls-remote", "--tags", "--", r.remote.URL)
	if err != nil {
		return nil, err
	}
	ids, onCommit := map[string]string{}, map[string][]string{}
	for line := range strings.Lines(listing) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		name, peeled := strings.CutSuffix(name, "^{}")
		if onCommit[id] = append(onCommit[id], name); !peeled {
			ids[name] = id
		}
	}
	var names []string
	var line []*object.Commit
	for _, depth := range []int{viewDepth, tagDepth} {
		if line, err = r.ancestry(ctx, commit, depth); err != nil {
			return nil, err
		}
		tagged := slices.IndexFunc(line, func(c *object.Commit) bool { return onCommit[c.Hash.String()] != nil })
		if tagged >= 0 {
			names = onCommit[line[tagged].Hash.String()]
		}
		line = line[:min(max(tagged+1, viewDepth), len(line))]
		if names != nil || len(ids) == 0 {
			break
		}
	}
	// Fetching a new commit cuts the history there, even if its parents are present.
	cuts, _ := os.ReadFile(r.shallowFile())
	if r.local == "" && slices.ContainsFunc(line[:len(line)-1], func(c *object.Commit) bool { return strings.Contains(string(cuts), c.Hash.String()) }) {
		if err := r.exclusively(ctx, func() error { return r.deepen(ctx, len(line), commit) }); err != nil {
			return nil, err
		}
	}
	var annotated []string
	for _, name := range slices.Sorted(slices.Values(names)) {
		if lines = append(lines, fmt.Sprintf("%s %s\n", ids[name], name)); r.local == "" && r.present(ids[name]) != nil {
			annotated = append(annotated, "+"+name+":"+keeper(name))
		}
	}
	for _, refspec := range annotated {
		if err := r.exclusively(ctx, func() error { return r.download(ctx, viewDepth, refspec) }); err != nil {
			return nil, err
		}
	}
	return lines, nil
}

// writeFiles leaves out the empty ones, and makes only their folders.
func writeFiles(dir string, files map[string]string) (err error) {
	for name, content := range files {
		name = filepath.Join(dir, name)
		if err = errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o700)); content != "" {
			err = errors.Join(err, os.WriteFile(name, []byte(content), 0o600))
		}
	}
	return err
}

// copyIndex keeps its time, by which git knows the files whose stamps prove nothing.
func copyIndex(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(from)
	return errors.Join(err, os.WriteFile(to, content, 0o600), os.Chtimes(to, info.ModTime(), info.ModTime()))
}
