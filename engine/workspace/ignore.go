package workspace

import (
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// clutter is what tools leave behind. It is ignored even where no .gitignore
// says so, unless one takes it back with a ! or the commit already has the folder.
const clutter = `node_modules
bower_components/
.pnpm-store/
.npm/
.next/
.turbo/
.nyc_output/
.eslintcache
.venv
__pycache__/
*.py[co]
*.egg-info/
.pytest_cache/
.mypy_cache/
.ruff_cache/
.hypothesis/
.tox/
.nox/
.coverage
.gradle/
.DS_Store`

// ignorer applies .gitignore files as git does. go-git's matcher differs on
// common patterns, and git itself would wait for ever on one that is a FIFO.
type ignorer struct {
	checkout *Checkout
	clutter  []rule
	rules    map[string][]rule
	folders  map[string]bool
}

func (c *Checkout) newIgnorer() *ignorer {
	return &ignorer{checkout: c, clutter: parseRules(clutter), rules: map[string][]rule{}, folders: map[string]bool{}}
}

// leavesOut says whether a path that the commit lacks stays out of the next.
func (i *ignorer) leavesOut(name string, isDir bool) bool {
	if isGitDir(path.Base(name)) || i.leavesOutFolder(path.Dir(name)) {
		return true
	}
	parts := strings.Split(name, "/")
	for depth := len(parts) - 1; depth >= 0; depth-- {
		if last := lastMatch(i.rulesIn(path.Join(parts[:depth]...)), parts[depth:], isDir); last != nil {
			return !last.negated
		}
	}
	// Cargo's target and Python's environments mark themselves, whatever their names.
	if lastMatch(i.clutter, parts, isDir) == nil && (!isDir || !i.holds(name, "CACHEDIR.TAG") && !i.holds(name, "pyvenv.cfg")) {
		return false
	}
	was, _ := i.checkout.repo.lookup(i.checkout.base, name)
	return was.Mode != filemode.Dir
}

func (i *ignorer) leavesOutFolder(dir string) bool {
	out, known := i.folders[dir]
	if !known {
		out = dir != "." && i.leavesOut(dir, true)
		i.folders[dir] = out
	}
	return out
}

func (i *ignorer) holds(dir, name string) bool {
	info, err := i.checkout.root.Lstat(path.Join(dir, name))
	return err == nil && info.Mode().IsRegular()
}

func (i *ignorer) rulesIn(dir string) []rule {
	if _, known := i.rules[dir]; !known {
		var text []byte
		if i.holds(dir, ".gitignore") {
			text, _ = i.checkout.readFile(path.Join(dir, ".gitignore"))
		}
		i.rules[dir] = parseRules(string(text))
	}
	return i.rules[dir]
}

// rule is a line of a .gitignore, as a glob for each part of a path.
type rule struct {
	globs            []string
	negated, dirOnly bool
}

func parseRules(text string) (rules []rule) {
	// path.Match spells character classes in its own way.
	classes := strings.NewReplacer(`\\`, `\\`, `\[`, `\[`, `\-`, `\-`, "[-", `[\-`, "-]", `\-]`, "[!", "[^",
		"[:digit:]", "0-9", "[:alpha:]", "a-zA-Z", "[:alnum:]", "a-zA-Z0-9", "[:upper:]", "A-Z", "[:lower:]", "a-z", "[:space:]", " \t")
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimRight(line, "\r\n")
		for strings.HasSuffix(line, " ") && !strings.HasSuffix(line, `\ `) {
			line = line[:len(line)-1]
		}
		if line == "" || line[0] == '#' {
			continue
		}
		var r rule
		line, r.negated = strings.CutPrefix(line, "!")
		line, r.dirOnly = strings.CutSuffix(line, "/")
		if !strings.Contains(line, "/") {
			line = "**/" + line
		}
		if strings.HasSuffix(line, "/**") {
			line += "/*" // It means what is inside, and not the folder itself.
		}
		r.globs = strings.Split(classes.Replace(strings.TrimPrefix(line, "/")), "/")
		rules = append(rules, r)
	}
	return rules
}

func lastMatch(rules []rule, parts []string, isDir bool) *rule {
	for i, r := range slices.Backward(rules) {
		if (isDir || !r.dirOnly) && matchParts(r.globs, parts) {
			return &rules[i]
		}
	}
	return nil
}

// matchParts goes back only to the latest **, so no pattern takes exponential time.
func matchParts(globs, parts []string) bool {
	star, resume, g := -1, 0, 0
	for p := 0; p < len(parts); {
		switch {
		case g < len(globs) && globs[g] == "**":
			star, resume, g = g, p, g+1
		case g < len(globs) && matchPart(globs[g], parts[p]):
			g, p = g+1, p+1
		case star >= 0:
			resume++
			g, p = star+1, resume
		default:
			return false
		}
	}
	return g == len(globs)
}

func matchPart(glob, name string) bool {
	matched, _ := path.Match(glob, name) // To git too, a malformed glob matches nothing.
	return matched
}
