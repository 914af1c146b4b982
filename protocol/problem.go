package protocol

import (
	"fmt"
	"slices"
	"strings"
)

// Problem is an error or a warning about one line of a protocol.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
}

func (p Problem) String() string { return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message) }

// Problems are in line order, and print one to a line.
type Problems []Problem

func (ps Problems) Error() string { return strings.Join(mapped(ps, Problem.String), "\n") }

// Past these limits a report is no longer read, and would not fit a comment.
const (
	maxProblems      = 100
	maxMessageLength = 400
)

func (ps *Problems) add(line int, format string, args ...any) {
	if len(*ps) > maxProblems {
		return
	}
	problem := Problem{Line: max(line, 1), Message: fmt.Sprintf(format, args...)}
	if len(*ps) == maxProblems {
		problem.Message = "there are more problems; fix the others first"
	}
	*ps = append(*ps, problem)
}

// finish makes the problems fit to show. An alias can have repeated some.
func (ps Problems) finish(file string, hide *strings.Replacer) Problems {
	for i := range ps {
		ps[i].File = file
		ps[i].Message = fmt.Sprintf("%.*s", maxMessageLength, hide.Replace(ps[i].Message))
	}
	slices.SortStableFunc(ps, func(a, b Problem) int { return a.Line - b.Line })
	return once(ps)
}
