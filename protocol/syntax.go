package protocol

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// explain finds the line of a syntax error and, where it can, a plainer cause.
func explain(err error, text string) (line int, cause string) {
	parts := regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`).FindStringSubmatch(err.Error())
	line, _ = strconv.Atoi(parts[1])
	cause = parts[2]
	lineAt := func(offset int) int { return 1 + strings.Count(text[:max(offset, 0)], "\n") }
	unreadable := func(r rune) bool { return r == utf8.RuneError || unicode.IsControl(r) && !unicode.IsSpace(r) }

	// The parser reports these slips in its own terms, and often on another line.
	for _, slip := range []struct{ pattern, cause string }{
		{`(?m)^ *\t[ \t]*[^\s#]`, "this line is indented with a tab; use spaces"},
		{`(?m)^[ -]*(?:\w+:)?\x{a0}`, "this line has a no-break space, as copied from a web page; retype it"},
		{"(?m)^```", "remove the ``` lines around the file"},
	} {
		if at := regexp.MustCompile(slip.pattern).FindStringIndex(text); at != nil && lineAt(at[0]) <= line+1 {
			return lineAt(at[0]), slip.cause
		}
	}
	switch anchor, isAlias := strings.CutPrefix(cause, "unknown anchor '"); {
	case isAlias:
		anchor, _, _ = strings.Cut(anchor, "'")
		return lineAt(strings.Index(text, "*"+anchor)), "this alias names no earlier anchor; put quotes around text that starts with *"
	case strings.Contains(cause, "UTF-8"), strings.Contains(cause, "control characters"):
		return lineAt(strings.IndexFunc(text, unreadable)), "this line holds bytes that are not UTF-8 text; save the file as UTF-8"
	case strings.Contains(cause, "alphabetic or numeric"), strings.Contains(cause, "cannot start any token"):
		return line, cause + "; put quotes around text that starts with a symbol such as * or @"
	case strings.Contains(cause, "mapping values"):
		return line, cause + `; check the indentation, and put quotes around text that holds ": "`
	case strings.Contains(cause, "expected key"), strings.Contains(cause, "expected '-'"):
		// The parser counts from zero here, and names the start of the block.
		return line + 1, cause + "; check the indentation and quotes from this line on"
	}
	return line, cause
}
