package project

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions"
)

const (
	declaresTest = `^\s*(?:func (?:\(.*\) )?(?:Test|Fuzz)\w*\(|(?:async )?def test|(?:it|test)(?:\.\w+)*\(|#\[(?:\w+::)?test\b|@(?:Parameterized)?Test\b)`
	skipsTest    = `\b[tb]\.Skip(?:f|Now)?\(|^//go:build ignore|\b(?:it|test|describe|t)\.(?:skip|only|todo)\b|\b(?:xit|xtest|xdescribe|fdescribe)\(|\bskip: *true|` +
		`\bpytest\.(?:mark\.)?(?:skip|xfail)|\bunittest\.(?:skip|expectedFailure)|\.skipTest\(|#\[ignore\b|@(?:Disabled|Ignore)\b`
	runnerSettings = `\[(?:tool[.:])?pytest|\b(?:addopts|testpaths|norecursedirs|python_files|autotests|skipTests)\b|\btest *= *false`
)

// Concerns calls out what a change does to the tests that judge it: a green run
// means less when tests are gone or skipped, or when the command runs something else.
func Concerns(change extensions.Change, testCommand string) []string {
	declares, skips := regexp.MustCompile(declaresTest), regexp.MustCompile(skipsTest)
	words := strings.FieldsFunc(testCommand, func(r rune) bool { return strings.ContainsRune(" \t\n;&|()<>='\"", r) })
	steers := settingsPattern(words)

	var deleted, shrunk, skipping, steering []string
	lost := 0
	for _, file := range change {
		if IsTest(file.OldPath) && (file.Deleted || !IsTest(file.Path)) {
			deleted = append(deleted, file.OldPath)
		}
		// Rust keeps its tests beside the code.
		if IsTest(file.Path) || path.Ext(file.Path) == ".rs" {
			added, removed := count(file, declares)
			if !file.Deleted || !IsTest(file.Path) {
				if lost += removed - added; removed > added {
					shrunk = append(shrunk, file.Path)
				}
			}
			if added, removed = count(file, skips); added > removed {
				skipping = append(skipping, file.Path)
			}
		}
		if isRun(file.Path, words) || isRun(file.OldPath, words) {
			steering = append(steering, file.Path)
		} else if IsManifest(file.Path) && !IsGenerated(file.Path) {
			if added, removed := count(file, steers); added+removed > 0 {
				steering = append(steering, file.Path)
			}
		}
	}
	if lost <= 0 {
		shrunk = nil // they moved to another file
	}
	return slices.Concat(
		sentence("Deletes test files", deleted),
		sentence("Removes tests", shrunk),
		sentence("Skips tests", skipping),
		sentence("Edits what the test command runs", steering),
	)
}

// settingsPattern matches the lines of a manifest that bear on the tests. A
// script differs from a dependency of the same name in that its value is no version.
func settingsPattern(command []string) *regexp.Regexp {
	scripts := `test[^"]*|jest|mocha|ava`
	for _, word := range command {
		scripts += "|" + regexp.QuoteMeta(strings.ToValidUTF8(word, ""))
	}
	return regexp.MustCompile(`"(?:pre|post)?(?:` + scripts + `)"\s*:\s*(?:[{\[]|"[^\d^~])|` + runnerSettings)
}

// isRun reports whether the test command names the file, or reads it unasked.
func isRun(name string, command []string) bool {
	return listed(runnerConfig, name) || slices.ContainsFunc(command, func(word string) bool {
		return path.Clean(word) == name ||
			word == "make" && listed("Makefile makefile GNUmakefile *.mk", name) ||
			word == "just" && listed("justfile Justfile", name)
	})
}

// count counts the changed lines that match. A patch that cannot be parsed has none.
func count(file extensions.FileChange, pattern *regexp.Regexp) (added, removed int) {
	lines, _ := file.Lines()
	for line := range lines {
		if line.Old == 0 && pattern.MatchString(line.Text) {
			added++
		} else if line.New == 0 && pattern.MatchString(line.Text) {
			removed++
		}
	}
	return added, removed
}

func sentence(what string, paths []string) []string {
	if len(paths) == 0 {
		return nil
	}
	return []string{what + ": " + FirstFew(paths) + "."}
}

// FirstFew names the first five paths, and counts the rest.
func FirstFew(paths []string) string {
	const named = 5
	if len(paths) <= named {
		return strings.Join(paths, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(paths[:named], ", "), len(paths)-named)
}
