package workspace

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"regexp/syntax"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const (
	// binaryProbe is how far git looks for a NUL before it calls a file text.
	binaryProbe = 8000
	// searchBatch is how many files a worker gets at a time.
	searchBatch = 64
	// maxClassNeedles lets [A-Z] or [0-9] be looked for letter by letter.
	maxClassNeedles = 32
)

// Search returns up to limit lines as path:line:text, from the text files that
// Paths lists. git grep is not used: it would follow a folder that a command
// swaps for a link, and so read outside the sandbox.
func (c *Checkout) Search(ctx context.Context, pattern, within string, limit int) ([]string, error) {
	query, err := newQuery(pattern, limit)
	if err != nil {
		return nil, err
	}
	if within, err = cleanPath("search", within); err != nil {
		return nil, err
	}
	paths, err := c.Paths(ctx)
	if err != nil {
		return nil, err
	}
	paths = slices.DeleteFunc(paths, outside(within))

	// Batches finish in any order but are read in order, so that results repeat.
	var lines []string
	workers := runtime.GOMAXPROCS(0)
	for round := range slices.Chunk(paths, 8*workers*searchBatch) {
		var group errgroup.Group
		group.SetLimit(workers)
		batches := slices.Collect(slices.Chunk(round, searchBatch))
		results := make([][]string, len(batches))
		for i, batch := range batches {
			group.Go(func() error {
				results[i] = c.searchFiles(ctx, query, batch)
				return context.Cause(ctx)
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		if lines = append(lines, slices.Concat(results...)...); len(lines) >= limit {
			return lines[:max(limit, 0)], nil
		}
	}
	return lines, nil
}

// outside takes a file, a folder, or a glob as in a .gitignore.
func outside(within string) func(name string) bool {
	var glob []rule
	if strings.ContainsAny(within, "*?[") {
		// As in git's pathspecs, src/*.go also reaches the folders below src.
		dir, file := path.Split(within)
		glob = parseRules(dir + "**/" + file + "\n" + within + "/**")
	}
	return func(name string) bool {
		return within != "." && name != within && !strings.HasPrefix(name, within+"/") &&
			(glob == nil || lastMatch(glob, strings.Split(name, "/"), false) == nil)
	}
}

// searchFiles passes over files that cannot be read, as grep does.
func (c *Checkout) searchFiles(ctx context.Context, q query, names []string) (lines []string) {
	var buffer []byte
	for len(names) > 0 {
		dir, count := path.Dir(names[0]), 1
		for count < len(names) && path.Dir(names[count]) == dir {
			count++
		}
		if parent, err := c.open(dir, unix.O_DIRECTORY); err == nil {
			fd := int(parent.Fd())
			for _, name := range names[:count] {
				if len(lines) < q.limit && ctx.Err() == nil {
					buffer = readText(fd, path.Base(name), buffer, c.repo.manager.Limits.FileBytes)
					lines = q.appendMatches(lines, name, buffer)
				}
			}
			parent.Close()
		}
		names = names[count:]
	}
	return lines
}

// readText reuses the buffer, and leaves it empty for anything but a text file.
func readText(parent int, name string, buffer []byte, limit int64) []byte {
	fd, err := openAt(parent, name, 0)
	if err != nil {
		return buffer[:0]
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Size > limit {
		return buffer[:0]
	}
	buffer = slices.Grow(buffer[:0], int(stat.Size))[:stat.Size]
	n, err := unix.Read(fd, buffer)
	if err != nil || bytes.IndexByte(buffer[:min(n, binaryProbe)], 0) >= 0 {
		return buffer[:0]
	}
	return buffer[:n]
}

// query spares the regular expression most of the text: a file or a line
// without one of the needles cannot match.
type query struct {
	pattern *regexp.Regexp
	needles [][]byte
	limit   int
}

func newQuery(pattern string, limit int) (query, error) {
	pattern = strings.NewReplacer(`\\`, `\\`, `\<`, `\b`, `\>`, `\b`).Replace(pattern)
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return query{}, fmt.Errorf("the pattern is not a regular expression: %w", err)
	}
	compiled, err := regexp.Compile(pattern)
	return query{compiled, needles(parsed.Simplify()), limit}, err
}

// needles returns texts of which every match holds at least one, or nil.
func needles(re *syntax.Regexp) (texts [][]byte) {
	shortest := func(texts [][]byte) int {
		if texts == nil {
			return 0
		}
		return len(slices.MinFunc(texts, func(a, b []byte) int { return cmp.Compare(len(a), len(b)) }))
	}
	if slices.ContainsFunc(re.Rune, func(r rune) bool { return r >= utf8.RuneSelf }) && re.Op == syntax.OpCharClass ||
		slices.Contains(re.Rune, utf8.RuneError) {
		return nil // It may match bytes that are not UTF-8.
	}
	switch re.Op {
	case syntax.OpLiteral:
		if re.Flags&syntax.FoldCase == 0 {
			return [][]byte{[]byte(string(re.Rune))}
		}
	case syntax.OpCharClass:
		for bounds := range slices.Chunk(re.Rune, 2) {
			if len(texts)+int(bounds[1]-bounds[0]) > maxClassNeedles {
				return nil
			}
			for r := bounds[0]; r <= bounds[1]; r++ {
				texts = append(texts, []byte(string(r)))
			}
		}
	case syntax.OpCapture, syntax.OpPlus, syntax.OpConcat:
		for _, sub := range re.Sub {
			if other := needles(sub); shortest(other) > shortest(texts) {
				texts = other
			}
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			other := needles(sub)
			if other == nil {
				return nil
			}
			texts = append(texts, other...)
		}
	}
	return texts
}

func (q query) mayMatch(text []byte) bool {
	return q.needles == nil || slices.ContainsFunc(q.needles, func(needle []byte) bool { return bytes.Contains(text, needle) })
}

func (q query) appendMatches(lines []string, name string, text []byte) []string {
	if !q.mayMatch(text) {
		return lines
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if line = bytes.TrimRight(line, "\r\n"); len(lines) < q.limit && q.mayMatch(line) && q.pattern.Match(line) {
			lines = append(lines, fmt.Sprintf("%s:%d:%s", name, number, line))
		}
	}
	return lines
}
