package protocol

import (
	"path"
	"slices"
	"strings"
)

// Match reports whether the whole path matches an fnmatch glob: * crosses
// folders, ? and […] match one character, and **/ also matches no folder.
// It makes one pass over the path for each element of the glob.
func Match(glob, path string) bool {
	pattern, text := []rune(glob), []rune(path)
	// reached[i] says that the glob so far matches text[:i].
	reached := make([]bool, len(text)+1)
	reached[0] = true
	for at := 0; at < len(pattern); {
		first := slices.Index(reached, true)
		if first < 0 {
			return false
		}
		if pattern[at] != '*' {
			width := elementWidth(pattern[at:])
			for i := len(text); i > first; i-- {
				reached[i] = reached[i-1] && accepts(pattern[at:at+width], text[i-1])
			}
			reached[first] = false
			at += width
			continue
		}
		folders := string(pattern[at:min(at+3, len(pattern))]) == "**/" && (at == 0 || pattern[at-1] == '/')
		for i := first + 1; i <= len(text); i++ {
			reached[i] = reached[i] || !folders || text[i-1] == '/'
		}
		if at++; folders {
			at += 2
		}
	}
	return reached[len(text)]
}

// elementWidth is the length of the class that starts the pattern, or else 1.
func elementWidth(pattern []rune) int {
	// A class's first member may be ] itself.
	start := 2
	if len(pattern) > 1 && pattern[1] == '!' {
		start++
	}
	if pattern[0] == '[' && start < len(pattern) {
		if end := slices.Index(pattern[start:], ']'); end >= 0 {
			return start + end + 1
		}
	}
	return 1
}

func accepts(element []rune, r rune) bool {
	if len(element) == 1 {
		return element[0] == '?' || element[0] == r
	}
	members := element[1 : len(element)-1]
	negated := members[0] == '!'
	if negated {
		members = members[1:]
	}
	for len(members) > 0 {
		low, high, width := members[0], members[0], 1
		if len(members) > 2 && members[1] == '-' {
			high, width = members[2], 3
		}
		if low <= r && r <= high {
			return !negated
		}
		members = members[width:]
	}
	return negated
}

// Covers reports whether the path matches one of the entries or lies beneath
// it. An entry also counts as written, since app/[id] is a real folder's name.
func Covers(globsOrRoots []string, path string) bool {
	path = relative(path)
	return slices.ContainsFunc(globsOrRoots, func(entry string) bool {
		root := relative(strings.ReplaceAll(entry, `\`, "/"))
		if root == "" {
			return entry != ""
		}
		return strings.HasPrefix(path+"/", root+"/") || Match(root, path) || Match(root+"/*", path)
	})
}

// relative drops the leading ./ or / and the trailing / that people type.
func relative(name string) string { return path.Clean("/" + name)[1:] }

// Protects reports whether a coder must leave the path unchanged.
func (p *Protocol) Protects(path string) bool {
	always := []string{
		".snodo", ".github/workflows", ".github/actions", ".gitlab-ci.yml", ".gitlab/ci",
		".gitea/workflows", ".forgejo/workflows",
	}
	// Upper case first folds the likes of ſ, as a case-blind file system does.
	return Covers(always, strings.ToLower(strings.ToUpper(path))) || Covers(p.ProtectedPaths, path)
}
