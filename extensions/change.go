package extensions

import (
	"iter"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

// Change is a diff, file by file.
type Change []FileChange

// FileChange is what happened to one file.
type FileChange struct {
	Path string
	// OldPath differs from Path when the file was renamed.
	OldPath string
	Created bool
	Deleted bool
	// Opaque says why the patch does not show the content: "binary",
	// "submodule" or "LFS object".
	Opaque string
	// Patch is the file's part of the unified diff, with its header.
	Patch string
}

// Paths lists every path that the change touches, both sides of a rename included.
func (c Change) Paths() []string {
	paths := make([]string, 0, len(c))
	for _, file := range c {
		paths = append(paths, file.Path)
		if file.OldPath != file.Path {
			paths = append(paths, file.OldPath)
		}
	}
	return paths
}

// String is the unified diff.
func (c Change) String() string {
	var diff strings.Builder
	for _, file := range c {
		diff.WriteString(file.Patch)
	}
	return diff.String()
}

// Line is a line that a patch shows. Old is zero for an added line, and New
// for a removed one.
type Line struct {
	Old, New int
	Text     string
}

// Lines parses the patch.
func (f FileChange) Lines() (iter.Seq[Line], error) {
	files, _, err := gitdiff.Parse(strings.NewReader(f.Patch))
	return func(yield func(Line) bool) {
		for _, file := range files {
			for _, hunk := range file.TextFragments {
				oldNumber, newNumber := int(hunk.OldPosition), int(hunk.NewPosition)
				for _, shown := range hunk.Lines {
					line := Line{Text: strings.TrimRight(shown.Line, "\r\n")}
					if shown.Old() {
						line.Old, oldNumber = oldNumber, oldNumber+1
					}
					if shown.New() {
						line.New, newNumber = newNumber, newNumber+1
					}
					if !yield(line) {
						return
					}
				}
			}
		}
	}, err
}
