package webhook

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
)

// maxParsed bounds the Markdown parser's work on a stranger's text. It is
// the longest comment that GitHub takes.
const maxParsed = 64 << 10

// span is a range of bytes in a comment.
type span struct{ start, stop int }

// literals finds the code and the raw HTML of a comment, in order.
func literals(markdown string) (code, html []span) {
	source := []byte(markdown[:min(len(markdown), maxParsed)])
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

func within(spans []span, offset int) bool {
	return slices.ContainsFunc(spans, func(s span) bool { return s.start <= offset && offset < s.stop })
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
	for at := 0; ; {
		match := hidden.FindStringSubmatchIndex(markdown[at:])
		if match == nil {
			return strings.TrimSpace(shown.String() + markdown[at:])
		}
		start := at + match[0]
		if i := slices.IndexFunc(code, func(s span) bool { return s.start <= start && start < s.stop }); i >= 0 {
			shown.WriteString(markdown[at:code[i].stop])
			at = code[i].stop
			continue
		}
		shown.WriteString(markdown[at:start])
		shown.Write(hidden.ExpandString(nil, "$1$2$3$4$5$6$7$8", markdown[at:], match))
		at += match[1]
	}
}

// Plain ends every line with LF and drops the characters that have no glyph.
func Plain(markdown string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return '\n'
		case r == '\n' || r == '\t':
			return r
		case unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point):
			return -1
		}
		return r
	}, strings.ReplaceAll(markdown, "\r\n", "\n"))
}
