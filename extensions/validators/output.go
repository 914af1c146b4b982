package validators

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	maxExcerpt = 1500

	// namedFailure captures a failing test's name as go test, pytest, unittest, cargo,
	// TAP, node, Jest, Vitest, Mocha, Maven or Gradle prints it.
	namedFailure = `(?m)^[ \t]*(?:--- FAIL: (\S+)|(?:FAILED|ERROR) (\S+\.py\S*)|(?:FAIL|ERROR): (\w+) \(|test (\S+) \.\.\. FAILED|` +
		`not ok \d+ (?:- )?([^#\n]+)$|[✖✕×] (.+[^:\n])$|● (.+ › .+)|FAIL +\S+ > (.+)|  \d+\) (.+)|\[ERROR\] (\S+).*<<< (?:FAILURE|ERROR)!$|(\S+ > .+) FAILED)`
	compilerError = `(?m)^\S+:\d+(?::\d+)?: .+|^error(?:\[\w+\])?: .+`
	anyFailure    = `(?im)^.*(?:fail|error|panic|exception|assert).*`
	timing        = `[ \t]*(?:\(|\bin |\bafter |Time elapsed: )?\b\d+(?:\.\d+)? ?(?:[nµum]?s|sec|seconds)\b\)?|\b(?:[\d/-]{10}[T ])?\d\d:\d\d:\d\d\S* ?`

	// notBuilt is tests that could not be compiled or loaded, and asserted is tests that ran and failed.
	notBuilt = `\[(?:build|setup) failed\]|could not compile|COMPILATION ERROR|Compilation failed|cannot find symbol|error TS\d+|` +
		`ImportError|ModuleNotFoundError|AttributeError: module |ERROR collecting|SyntaxError|Cannot find (?:module|package)|` +
		`is not a (?:function|constructor)|Test suite failed to run|Failed to (?:resolve import|load url)|Missing script|No rule to make target`
	asserted = `(?m)--- FAIL: |Assertion\w*Error|ERR_ASSERTION|panicked at|^E +assert |expect\(received\)`
)

// output is what a test command printed.
type output string

// plainOutput drops colours and the checkout's place, which differs between runs.
func plainOutput(printed, dir string) output {
	printed = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]|\r`).ReplaceAllString(printed, "")
	return output(strings.TrimRight(strings.ToValidUTF8(strings.ReplaceAll(printed, dir+"/", ""), "\ufffd"), " \n"))
}

// failures names the tests that failed, in order.
func (o output) failures() (names []string) {
	timings, seen := regexp.MustCompile(timing), map[string]bool{}
	for _, groups := range regexp.MustCompile(namedFailure).FindAllStringSubmatch(string(o), -1) {
		if name := strings.TrimSpace(timings.ReplaceAllString(cmp.Or(groups[1:]...), "")); !seen[name] {
			names, seen[name] = append(names, name), true
		}
	}
	return names
}

// headline names the first failure. The same failure always reads the same,
// which is how the engine sees that recovery has stalled.
func (o output) headline() string {
	const width = 200
	switch names := o.failures(); {
	case len(names) > 1:
		return fmt.Sprintf("%s and %d more", clip(names[0], width), len(names)-1)
	case len(names) == 1:
		return clip(names[0], width)
	}
	line := cmp.Or(o.find(compilerError), o.find(anyFailure), o.lastLine(), "no output")
	return clip(strings.Join(strings.Fields(regexp.MustCompile(timing).ReplaceAllString(line, "")), " "), width)
}

// neverRan reports whether the tests failed only for not compiling or loading.
func (o output) neverRan() bool { return o.find(notBuilt) != "" && o.find(asserted) == "" }

func (o output) find(pattern string) string { return regexp.MustCompile(pattern).FindString(string(o)) }

func (o output) lastLine() string {
	return clip(string(o[strings.LastIndexByte(string(o), '\n')+1:]), 200)
}

// excerpt is the failures, each with the lines that explain it, and then the end.
func (o output) excerpt() string {
	if len(o) <= maxExcerpt {
		return string(o)
	}
	const explained, room = 400, 1200
	found := regexp.MustCompile(namedFailure+"|"+compilerError+"|"+asserted).FindAllStringIndex(string(o), 50)
	if found == nil {
		found = regexp.MustCompile(anyFailure).FindAllStringIndex(string(o), 50)
	}
	var pieces []string
	size, shown := 0, 0
	for _, at := range found {
		if end := min(at[0]+explained, len(o)); at[0] >= shown && size+explained <= room {
			pieces, size, shown = append(pieces, string(o[at[0]:end])), size+end-at[0], end
		}
	}
	const gap = "\n[…]\n"
	tail := string(o[max(shown, len(o)-(maxExcerpt-size-len(pieces)*len(gap))):])
	return strings.ToValidUTF8(strings.Join(slices.Concat(pieces, []string{tail}), gap), "")
}
