package workspace_test

import (
	"io/fs"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/engine/workspace"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
)

// oddBase has one of everything, and attributes that would rewrite or hide it.
const oddBase = `
	printf 'one\r\ntwo\r\n' > crlf; printf 'echo\n' > script; chmod +x script; ln -s crlf link; printf '\0\1' > binary
	seq 100 > moved; mkdir dir module; echo 1 > dir/file; echo 1 > becomes-dir; echo 1 > becomes-link; echo '$Id$' > ident
	printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%064d\nsize 1\n' 1 > pointer
	git add -A; git update-index --add --cacheinfo 160000,1111111111111111111111111111111111111111,module
	echo '* text eol=crlf ident -diff filter=lfs export-ignore' > .gitattributes; git add .gitattributes
	git commit -qm odd; git rm -q --cached .gitattributes; rm .gitattributes; git branch odd`

const oddChange = `
	printf 'one\r\nthree \r\n' > crlf; echo more >> script; ln -sf script link; printf '\0\2' > binary; mv moved 'mov ed'
	rm -r dir becomes-dir becomes-link; echo 2 > dir; mkdir becomes-dir; echo 3 > becomes-dir/file; ln -s / becomes-link; chmod +x ident
	sed -i.bak 's/size 1/size 2/' pointer; rm pointer.bak
	printf 'version https://git-lfs.github.com/spec/v1\nrm -r data\n' > no-pointer
	printf 'diff --git a/x b/x\nBinary files a and b differ' > 'new
line'
	touch empty; for name in -n ':(top)*' 'q"\' "$(printf '\377')"; do echo "$name." > "./$name"; done`

func TestOddFilesSurviveSnapshotPatchAndDiff(t *testing.T) {
	t.Parallel()
	h, ctx := newHost(t, oddBase), t.Context()
	base := h.fetch("refs/heads/odd")
	checkout := h.edit(base)
	assert.Equal(t, "$Id$\n", read(t, checkout, "ident"))
	sh(t, checkout.Dir(), oddChange)
	tree := must(checkout.Snapshot(ctx))(t)
	assert.Equal(t, h.sh(oddChange+"\ngit add -A; git update-index --add --cacheinfo 100644,$(git rev-parse odd:.gitattributes),.gitattributes; git write-tree"), tree)

	elsewhere := h.open(workspace.New(t.TempDir()))
	require.NoError(t, elsewhere.Ensure(ctx, base))
	assert.Equal(t, tree, must(elsewhere.Apply(ctx, base, must(h.repo.Patch(ctx, base, tree))(t)))(t))

	files, opaque := map[string]extensions.FileChange{}, map[string]string{}
	for _, file := range must(h.repo.Diff(ctx, base, tree))(t) {
		must(file.Lines())(t)
		if files[file.Path] = file; file.Opaque != "" {
			opaque[file.Path] = file.Opaque
		}
	}
	assert.Equal(t, map[string]string{"binary": "binary", "pointer": "LFS object"}, opaque)
	assert.Equal(t, "moved", files["mov ed"].OldPath)
	assert.Contains(t, files["crlf"].Patch, " one\r\n-two\r\n+three \r\n")
	assert.Contains(t, files["becomes-link"].Patch, "\n+/\n")
	assert.Contains(t, files["\xff"].Patch, "+\xff.")
	assert.True(t, files["new\nline"].Created)
	assert.True(t, files["dir/file"].Deleted)
	assert.Equal(t, "\xff.\n", read(t, h.repo.At(h.commitTree(tree, base), nil), "\xff"))

	require.NoError(t, checkout.Remove("module"))
	without := must(checkout.Snapshot(ctx))(t)
	assert.Equal(t, "submodule", must(h.repo.Diff(ctx, tree, without))(t)[0].Opaque)
	assert.Equal(t, tree, must(h.repo.Apply(ctx, h.commitTree(without, ""), must(h.repo.Patch(ctx, without, tree))(t)))(t))
}

func TestApplyAndDigestOnAnotherBase(t *testing.T) {
	t.Parallel()
	h, ctx := newHost(t, "echo 1 > a"), t.Context()
	base := h.fetch(trunk)
	change, moved := h.child(base, "a", "2\n"), h.child(base, "b", "")
	patch := must(h.repo.Patch(ctx, base, change))(t)
	rebased := must(h.repo.Apply(ctx, moved, patch))(t)
	digest := must(h.repo.ChangeDigest(ctx, base, change))(t)
	assert.Equal(t, digest, must(h.repo.ChangeDigest(ctx, moved, rebased))(t))
	assert.NotEqual(t, digest, must(h.repo.ChangeDigest(ctx, base, rebased))(t))
	assert.NotEqual(t, digest, must(h.repo.ChangeDigest(ctx, base, h.child(base, "a", "2 \n")))(t))

	_, err := h.repo.Apply(ctx, h.child(base, "a", "3\n"), patch)
	require.ErrorIs(t, err, workspace.ErrConflict)
	_, err = h.repo.Apply(ctx, moved, must(h.repo.Patch(ctx, base, h.child(base, "b/c", "")))(t))
	require.ErrorIs(t, err, workspace.ErrConflict)
	_, err = h.repo.Diff(ctx, base, "--output=file")
	assert.ErrorContains(t, err, "not a full commit id")
}

func TestWorkspaceIsAFileSystemWithNoWayOut(t *testing.T) {
	t.Parallel()
	h := newHost(t, "mkdir -p a/b; echo 1 > a/b/c; echo 2 > a.txt; chmod +x a.txt")
	require.NoError(t, fstest.TestFS(h.repo.At(h.fetch(trunk), nil), "a/b/c", "a.txt"))

	outside := t.TempDir()
	h.commit("echo secret > " + outside + "/file; ln -s a/b in; ln -s ../../a.txt a/b/up; ln -s .. parent; ln -s loop loop; ln -s " + outside + " absolute")
	commit := h.fetch(trunk)
	checkout := h.edit(commit)
	for _, files := range []extensions.Files{h.repo.At(commit, nil), checkout} {
		assert.Equal(t, "2\n", read(t, files, "in/up"))
		assert.Equal(t, []string{"a.txt", "a/b/c", "a/b/up", "absolute", "in", "loop", "parent"}, must(files.Paths(t.Context()))(t))
		for _, name := range []string{"parent/index", "loop", "absolute/file", "../index", outside + "/file", "a"} {
			_, err := fs.ReadFile(files, name)
			assert.Error(t, err, name)
		}
		_, err := files.Open("absent")
		assert.ErrorIs(t, err, fs.ErrNotExist)
	}
	assert.Error(t, checkout.WriteFile("absolute/file", nil))
	assert.Error(t, checkout.Remove("absolute/file"))
	assert.Equal(t, "secret", sh(t, outside, "cat file"))
}

func TestSignedCommitsRepeatAndVerify(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "ssh-keygen")
	h, ctx := newHost(t, "echo 1 > a"), t.Context()
	base := h.fetch(trunk)
	key := func(kind string) []byte {
		h.sh("ssh-keygen -q -N '' -t " + kind + " -f key; echo bot@example.test $(cat key.pub) > signers; rm key.pub; mv key private")
		return must(os.ReadFile(h.dir + "/private"))(t)
	}
	for _, kind := range []string{"ed25519", "rsa -b 2048"} {
		commit := newCommit(must(h.repo.Tree(base))(t), base)
		commit.Name, commit.Signer = "Bot <x>\nparent y", must(workspace.SSHSigner(key(kind)))(t)
		id := must(h.repo.Commit(ctx, commit))(t)
		assert.Equal(t, id, must(h.repo.Commit(ctx, commit))(t))
		require.NoError(t, h.repo.Push(ctx, id, "refs/heads/"+strings.Fields(kind)[0], ""))
		assert.Contains(t, h.sh("git fsck --strict; git -c gpg.ssh.allowedSignersFile=signers verify-commit "+id), `Good "git" signature for bot@example.test`)
	}
	_, err := workspace.SSHSigner(key("ecdsa"))
	assert.ErrorContains(t, err, "Ed25519 or RSA")
}
