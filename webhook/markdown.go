package webhook

import (
	"regexp"
	"sort"
	"strings"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
)

// These bound the work on a stranger's text.
const (
	// maxParsed is the longest comment that GitHub takes.
	maxParsed = 64 << 10
	// The Markdown parser's time grows with the square of a line's links, and of its nesting.
	maxLinks, maxIndent = 200, 1000
	// maxReread is how much the search for hidden text may read twice, as it does after an opening with no end.
	maxReread = 1 << 20
)

// parsed is the start of a comment that is within those bounds. Nothing after it is a command or code.
func parsed(markdown string) string {
	end := 0
	for line := range strings.Lines(markdown) {
		if strings.Count(line, "](") > maxLinks || len(line)-len(strings.TrimLeft(line, " \t>*+-.)0123456789")) > maxIndent {
			break
		}
		end += len(line)
	}
	return markdown[:min(end, maxParsed)]
}

// span is a range of bytes in a comment.
type span struct{ start, stop int }

// literals finds the code and the raw HTML of a comment, in order.
func literals(markdown string) (code, html []span) {
	source := []byte(parsed(markdown))
	cover := func(spans []span, lines *text.Segments) []span {
		if lines.Len() == 0 {
			return spans
		}
		return append(spans, span{lines.At(0).Start, lines.At(lines.Len() - 1).Stop})
	}
	document := goldmark.DefaultParser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.CodeBlock, *ast.FencedCodeBlock:
			code = cover(code, node.Lines())
		case *ast.Text:
			if node.Parent().Kind() == ast.KindCodeSpan {
				code = append(code, span{node.Segment.Start, node.Segment.Stop})
			}
		case *ast.RawHTML:
			html = cover(html, node.Segments)
		case *ast.HTMLBlock:
			html = cover(html, node.Lines())
			if node.HasClosure() {
				html = append(html, span{node.ClosureLine.Start, node.ClosureLine.Stop})
			}
		}
		return ast.WalkContinue, nil
	})
	return code, html
}

// endOf returns the end of the span that holds the offset, or zero.
func endOf(spans []span, offset int) int {
	i := sort.Search(len(spans), func(i int) bool { return spans[i].stop > offset })
	if i == len(spans) || spans[i].start > offset {
		return 0
	}
	return spans[i].stop
}

// hidden matches what a page does not show. Its groups are the parts to keep.
var hidden = regexp.MustCompile(strings.Join([]string{
	`(?s:<!--.*?(?:-->|\z))`,
	`(?s:<\?.*?\?>|<!\[CDATA\[.*?\]\]>|<![A-Za-z][^>]*>)`,
	`(</?[A-Za-z][\w-]*)\s(?:[^>"']|"[^"]*"|'[^']*')*=(?:[^>"']|"[^"]*"|'[^']*')*(>)`, // attributes
	`(!\[)[^\]]*(\]\([^\s)]*)(?:\s+"[^"]*"|\s+'[^']*')?(\))`,                          // an image's alternative text
	`(\]\([^\s)]*)\s+(?:"[^"]*"|'[^']*'|\([^)]*\))(\))`,                               // a link's title
	`(?m:^ {0,3}\[[^\]]+\]:[ \t]*(?:#|<>).*$)`,                                        // [//]: # (a comment)
	`(?m:^[ >*+-]*\[[^\]]+\]:\s*\S+(?:\s+(?:"[^"]*"|'[^']*'|\([^)]*\)))?[ \t]*$)`,     // any other link's definition
	"(?m:^( *(?:```+|~~~+) *[^\\s`]+) [^`\\n]*$)",                                     // what follows a code block's language
}, "|"))

// Visible is a comment as its readers see it, so that nobody can slip the
// model an order that the person who commands the bot could not read.
func Visible(markdown string) string {
	markdown = Plain(markdown)
	code, _ := literals(markdown)
	var shown strings.Builder
	for at, read := 0, 0; read-at <= maxReread; {
		rest := strings.NewReader(markdown[at:])
		match := hidden.FindReaderSubmatchIndex(rest)
		read += int(rest.Size()) - rest.Len()
		if match == nil {
			return strings.TrimSpace(shown.String() + markdown[at:])
		}
		start := at + match[0]
		if end := endOf(code, start); end > 0 {
			shown.WriteString(markdown[at:end])
			at = end
			continue
		}
		shown.WriteString(markdown[at:start])
		shown.Write(hidden.ExpandString(nil, "$1$2$3$4$5$6$7$8", markdown[at:], match))
		at += match[1]
	}
	return shown.String() + "\n\n[The rest is left out: too much of its markup is never closed.]"
}

// Plain ends every line with LF and drops the characters that have no glyph.
func Plain(markdown string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return '\n'
		case r == '\n' || r == '\t' || ' ' <= r && r <= '~':
			return r
		case unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point):
			return -1
		}
		return r
	}, strings.ReplaceAll(markdown, "\r\n", "\n"))
}
