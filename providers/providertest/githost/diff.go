package githost

import (
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

// Diff is the change from the merge base of the two revisions to head.
func (r *Repo) Diff(base, head string) (string, error) {
	return r.run(nil, "diff", "--find-renames", "--end-of-options", base+"..."+head)
}

// Line is a place where a comment can go. Old is zero for an added line and New
// for a removed one, and each path is empty where the file does not exist.
type Line struct {
	OldPath, NewPath string
	Old, New         int
}

// Lines lists what a Diff shows. One that cannot be made shows nothing.
func (r *Repo) Lines(base, head string) (lines []Line) {
	diff, _ := r.Diff(base, head)
	files, _, _ := gitdiff.Parse(strings.NewReader(diff))
	for _, file := range files {
		for _, hunk := range file.TextFragments {
			nextOld, nextNew := int(hunk.OldPosition), int(hunk.NewPosition)
			for _, shown := range hunk.Lines {
				line := Line{OldPath: file.OldName, NewPath: file.NewName}
				if shown.Old() {
					line.Old, nextOld = nextOld, nextOld+1
				}
				if shown.New() {
					line.New, nextNew = nextNew, nextNew+1
				}
				lines = append(lines, line)
			}
		}
	}
	return lines
}
