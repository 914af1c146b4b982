package workspace_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWritesKeepModesAndStayOutOfGit(t *testing.T) {
	t.Parallel()
	h, ctx := newHost(t, oddBase), t.Context()
	base := h.fetch(trunk)
	checkout := h.edit(base)
	for _, name := range []string{".git/config", "a/.GIT/hooks/x", "git~1/x", "../x", "/x", "module/file", "crlf/x"} {
		assert.Error(t, checkout.WriteFile(name, nil), name)
	}
	assert.Equal(t, must(h.repo.Tree(base))(t), must(checkout.Snapshot(ctx))(t))

	require.NoError(t, checkout.WriteFile("./script", []byte("changed")))
	assert.NotZero(t, must(fs.Stat(h.snapshot(checkout), "script"))(t).Mode()&0o100)
	require.NoError(t, checkout.WriteFile("link", []byte("through")))
	assert.Equal(t, []string{"crlf", "script"}, must(h.repo.Diff(ctx, base, must(checkout.Snapshot(ctx))(t)))(t).Paths())
}

func TestIgnoredFilesAndClutterAreLeftOut(t *testing.T) {
	t.Parallel()
	h := newHost(t, `mkdir -p action/node_modules; touch kept.log action/node_modules/old; git add .; printf '*.log\r\n!wanted.pyc\r\n' > .gitignore`)
	base := h.fetch(trunk)
	for _, scanned := range []bool{false, true} {
		checkout := h.edit(base)
		if scanned {
			checkout.Dir()
		}
		for _, name := range strings.Fields(`kept.log new.log new.go wanted.pyc a/node_modules/x/y .venv/x b/__pycache__/x .pytest_cache/x
			target/CACHEDIR.TAG target/debug/x env/pyvenv.cfg action/node_modules/new`) {
			require.NoError(t, checkout.WriteFile(name, []byte("text")))
		}
		change := must(h.repo.Diff(t.Context(), base, must(checkout.Snapshot(t.Context()))(t)))(t)
		assert.Equal(t, []string{"action/node_modules/new", "kept.log", "new.go", "wanted.pyc"}, change.Paths())
		checkout.Close()
	}
}

func TestIgnoreRulesAgreeWithGit(t *testing.T) {
	t.Parallel()
	const files = `for d in . a b a/a a/b a/b/a b/ab; do mkdir -p $d; touch $d/x $d/y.c $d/1 "$d/x " $d/-; done`
	h := newHost(t, "")
	checkout := h.edit("")
	dir := checkout.Dir()
	sh(t, dir, files)
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	for range 150 {
		var written string
		for _, folder := range []string{".", "a"} {
			var rules string
			for range 3 {
				parts := make([]string, 1+random.IntN(3))
				for i := range parts {
					parts[i] = pick("a", "b", "x", "*", "**", "**", "*.c", "a*", "**b", "?", "[!a]", "[a-x]", "[[:digit:]]", `x\ `, "[x-]", "#")
				}
				rules += pick("", "", "!") + pick("", "", "/") + strings.Join(parts, "/") + pick("", "", "/", " ") + "\n"
			}
			written += fmt.Sprintf("%s: %q\n", folder, rules)
			require.NoError(t, os.WriteFile(filepath.Join(dir, folder, ".gitignore"), []byte(rules), 0o600))
		}
		listed := sh(t, dir, "git --git-dir="+h.dir+"/.git --work-tree=. ls-files -z --others --exclude-standard")
		want := slices.Sorted(strings.FieldsFuncSeq(listed, func(r rune) bool { return r == 0 }))
		require.Equal(t, want, must(checkout.Paths(t.Context()))(t), written)
	}
}

func TestNestedGitAndPipesAreNeverRead(t *testing.T) {
	t.Parallel()
	h := newHost(t, "echo text > a; echo text > piped")
	checkout := h.edit(h.fetch(trunk))
	sh(t, checkout.Dir(), `git init -q .; git init -q sub; echo text > sub/new; mkdir -p b/.GiT; echo text > b/.GiT/x
		rm piped sub/.git/HEAD; mkfifo piped .gitignore .gitattributes sub/.git/HEAD`)
	for _, name := range []string{"piped", ".git/config"} {
		_, err := checkout.Open(name)
		assert.Error(t, err, name)
		assert.Error(t, checkout.WriteFile(name, nil), name)
	}
	assert.Equal(t, []string{"a:1:text", "sub/new:1:text"}, must(checkout.Search(t.Context(), "text", "", 9))(t))
	assert.Equal(t, []string{"a", "sub/new"}, must(h.snapshot(checkout).Paths(t.Context()))(t))
}

func TestNothingReachesTheNextUserOfACheckout(t *testing.T) {
	t.Parallel()
	h := newHost(t, oddBase+"\nmkdir twin; echo 2 > twin/file; echo '*.log' > .gitignore")
	base, outside := h.fetch(trunk), t.TempDir()
	sh(t, outside, "echo safe > file; chmod 400 file")
	const describe = `find . -exec ls -ld {} + | awk '{print $1, $NF}' | sort; find . -type f -links 1 -exec cksum {} + | sort`
	checkout := h.edit(base)
	dir := checkout.Dir()
	fresh := sh(t, dir, describe)
	for _, script := range []string{
		"touch -r dir/file .time; echo 9 > dir/file; touch -r .time dir/file; rm .time",
		"mv dir swap; mv twin dir; mv swap twin",
		"mkdir -p new/deep; touch new/deep/x; chmod 000 new/deep new dir crlf",
		"git init -q .; git init -q dir; git init -q module; echo x > build.log; mkdir empty; mkfifo .gitattributes",
		"rm -r dir; ln -s " + outside + " dir; chmod -x script; ln -sf / link",
		"ln crlf " + outside + "/hard",
		"chmod 1777 twin",
		"chmod 000 .",
	} {
		sh(t, dir, script)
		require.NoError(t, checkout.Close())
		require.NoError(t, checkout.Close())
		assert.Error(t, checkout.WriteFile("late", nil))
		checkout = h.edit(base)
		require.Equal(t, dir, checkout.Dir(), "the folder is reused")
		require.Equal(t, fresh, sh(t, dir, describe), script)
	}
	assert.Equal(t, "safe", sh(t, outside, "cat file"))
	assert.NotEqual(t, dir, h.edit(base).Dir(), "a folder in use is not shared")

	checkout.Close()
	checkout = h.edit(base)
	require.NoError(t, checkout.Remove("becomes-dir"))
	for _, name := range []string{"dir/file", "new/deep/x", "x.log", "becomes-dir/x"} {
		require.NoError(t, checkout.WriteFile(name, []byte("9\n")))
	}
	checkout.Close()
	assert.Equal(t, fresh, sh(t, h.edit(base).Dir(), describe))
}

func TestUnchangedFilesAreNotWrittenAgain(t *testing.T) {
	t.Parallel()
	h := newHost(t, "mkdir d; echo 1 > d/same; echo 1 > d/other")
	base := h.fetch(trunk)
	checkout := h.edit(base)
	before := must(os.Stat(checkout.Dir() + "/d/same"))(t)
	sh(t, checkout.Dir(), "touch -r d/other .time; echo 2 > d/other; touch -r .time d/other")
	assert.Equal(t, "2\n", read(t, h.snapshot(checkout), "d/other"))
	checkout.Close()
	after := must(os.Stat(h.edit(h.child(base, "d/other", "3\n")).Dir() + "/d/same"))(t)
	assert.Equal(t, before.ModTime(), after.ModTime())
}

func TestSearch(t *testing.T) {
	t.Parallel()
	h := newHost(t, `mkdir -p src/deep swapped; printf 'func One()\r\nvar two\r\n' > src/a.go; echo 'func Deep()' > src/deep/b.go
		echo 'func in prose' > notes.md; printf 'func\0' > binary; echo x > swapped/file; echo '*.log' > .gitignore`)
	checkout, outside := h.edit(h.fetch(trunk)), t.TempDir()
	sh(t, checkout.Dir(), "echo func > new.go; echo func > x.log; echo func > "+outside+"/file; rm -r swapped; ln -s "+outside+" swapped; ln -s swapped/file link")
	const one, deep, fresh = "src/a.go:1:func One()", "src/deep/b.go:1:func Deep()", "new.go:1:func"
	for _, c := range []struct {
		pattern, within string
		limit           int
		want            []string
	}{
		{"func", "", 9, []string{fresh, "notes.md:1:func in prose", one, deep}},
		{"func", ".", 1, []string{fresh}},
		{"func", "src/", 9, []string{one, deep}},
		{"func", "*.go", 9, []string{fresh, one, deep}},
		{"func", "src/*.go", 9, []string{one, deep}},
		{`^(One|var) [[:alpha:]]+$|\<Deep\>`, "", 9, []string{"src/a.go:2:var two", deep}},
		{"(?i)ONE", "", 9, []string{one}},
		{"(absent)?One|x{0}yz", "", 9, []string{one}},
		{"[A-D]{1,2}e|[^a-z]{9}", "", 9, []string{deep}},
		{"absent", "", 9, nil},
	} {
		assert.Equal(t, c.want, must(checkout.Search(t.Context(), c.pattern, c.within, c.limit))(t), c)
	}
	_, err := checkout.Search(t.Context(), "(", "", 1)
	assert.ErrorContains(t, err, "not a regular expression")
	_, err = checkout.Search(t.Context(), "x", "..", 1)
	assert.ErrorIs(t, err, fs.ErrInvalid)
}

func FuzzSearchAgreesWithItsRegularExpression(f *testing.F) {
	lines := []string{"func One()", "x = [1, 22]", "", "é \xff K"}
	h := newHost(f, "")
	checkout := h.edit("")
	require.NoError(f, checkout.WriteFile("a", []byte(strings.Join(lines, "\n"))))
	for _, pattern := range []string{"(One|2{2})?x", "[a-f]|", `\x{fffd}`, `[\x{fffc}-\x{fffe}]`, "(?i)k"} {
		f.Add(pattern)
	}
	f.Fuzz(func(t *testing.T, pattern string) {
		re, err := regexp.Compile(pattern)
		if err != nil || strings.ContainsAny(pattern, "<>") { // Those make grep's word boundaries.
			return
		}
		var want []string
		for i, line := range lines {
			if re.MatchString(line) {
				want = append(want, fmt.Sprintf("a:%d:%s", i+1, line))
			}
		}
		assert.Equal(t, want, must(checkout.Search(t.Context(), pattern, "", 9))(t))
	})
}
