// Package report turns a run's record into the Markdown that people read.
//
// It is the one place that escapes text. Whatever comes from a model, a test or
// a stranger goes through a function of this file, and can then neither mention,
// link, close, command nor draw anything.
package report

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// joiner has no width, and breaks the patterns that hosts look for.
const joiner = "\u2060"

var (
	closing  = regexp.MustCompile(`(?i)\b((?:clos|fix|resolv|implement|reopen)\w*[\s:*_]*(?:issues?\s+)?)([\w./-]*[#!]\d|GH-\d|https?://|\[issue:|[A-Z]\w+-\d)`)
	mention  = regexp.MustCompile(`@([^\s` + joiner + `])`)
	linkable = regexp.MustCompile(`(?i)([#!])(\d)|(GH-)(\d)|(:)(//)|(www)(\.)`)
	markup   = regexp.MustCompile("[\\\\`*_\\[\\]|~$]")
	opener   = regexp.MustCompile(`^(\d*)([-+#>=/.)])`)
	codeSpan = regexp.MustCompile("` *[^` ][^`]*`")
	command  = regexp.MustCompile(`(?m)^/\w+(?:\s|$)`)
	lineEnd  = regexp.MustCompile(`(.{1,72})(?: |$)`)
	ticks    = regexp.MustCompile("`+")
	skipCI   = regexp.MustCompile(`(?i)\[((?:skip|no)[ _-]\w+|\w+[ _-]skip)\]`)
	colours  = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)
)

// Text is one line of Markdown that shows the words and does nothing else.
// What its author put between backticks is still shown as code.
func Text(text string) string {
	text = oneLine(text)
	var escaped strings.Builder
	at := 0
	for _, span := range codeSpan.FindAllStringIndex(text, -1) {
		// The joiner keeps one span's backtick from running into the next one's.
		if at > 0 && at == span[0] {
			escaped.WriteString(joiner)
		}
		escaped.WriteString(prose(text[at:span[0]]) + Code(text[span[0]+1:span[1]-1]))
		at = span[1]
	}
	return opener.ReplaceAllString(escaped.String()+prose(text[at:]), `$1\$2`)
}

// Sentence is Text for an error's message, which has no full stop of its own.
func Sentence(text string) string {
	if text = strings.TrimSpace(text); text != "" && !strings.ContainsAny(text[len(text)-1:], ".?!") {
		text += "."
	}
	return Text(text)
}

func prose(text string) string {
	text = strings.NewReplacer("&", "&amp;", "<", "&lt;").Replace(text)
	text = mention.ReplaceAllString(unclose(text), "@"+joiner+"$1")
	text = linkable.ReplaceAllString(text, "$1$3$5$7"+joiner+"$2$4$6$8")
	return markup.ReplaceAllString(text, `\$0`)
}

// Code is a code span that is also safe in a table's cell.
func Code(text string) string {
	// A bar would end the cell, and no escape for it works both in a table and outside.
	text = strings.NewReplacer("`", "'", "|", "¦").Replace(unclose(oneLine(text)))
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

// Block is a fenced block that the text cannot end. Hosts look for quick actions
// with less than a full parser, so the fence alone is not trusted to hide them.
func Block(text string) string {
	return fenced("text", command.ReplaceAllString(unclose(Printable(text)), joiner+"$0"))
}

func fenced(info, text string) string {
	fence := "```"
	for _, run := range ticks.FindAllString(text, -1) {
		if len(run) >= len(fence) {
			fence = run + "`"
		}
	}
	return fmt.Sprintf("%s%s\n%s\n%[1]s", fence, info, strings.TrimRight(text, "\n"))
}

// Plain is one line for a place that shows no Markdown but still acts on
// words: a title, or a commit message.
func Plain(text string) string {
	text = skipCI.ReplaceAllString(unclose(oneLine(text)), "($1)")
	if text = mention.ReplaceAllString(text, "@"+joiner+"$1"); strings.HasPrefix(text, "/") {
		return joiner + text
	}
	return text
}

// Paragraph is Plain, wrapped for a commit message. No line begins like a command or a comment.
func Paragraph(text string) string {
	wrapped := "\n" + lineEnd.ReplaceAllString(Plain(text), "$1\n")
	return strings.NewReplacer("\n/", "\n"+joiner+"/", "\n#", "\n"+joiner+"#").Replace(wrapped)[1:]
}

// unclose parts a closing keyword from its issue. Some hosts obey one even in code.
func unclose(text string) string { return closing.ReplaceAllString(text, "$1"+joiner+"$2") }

// Printable drops what would steer a terminal or reorder a line.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			return -1
		}
		return r
	}, colours.ReplaceAllString(text, ""))
}

func oneLine(text string) string { return strings.Join(strings.Fields(Printable(text)), " ") }

// Clip shortens text to at most n characters, and marks the cut.
func Clip(text string, n int) string {
	runes := []rune(text[:min(len(text), 4*(n+1))])
	if len(runes) <= n {
		return text
	}
	clipped := string(runes[:n-1])
	if space := strings.LastIndexAny(clipped, " \n"); space > len(clipped)*3/4 {
		clipped = clipped[:space]
	}
	return clipped + "…"
}

// Count is a number with its noun.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
