package webhook

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/snodo-bot/snodo-bot/protocol"
)

// Command is a line that starts with /snodo, outside quotes and code.
type Command struct {
	// Name is in lower case, and empty for a bare /snodo.
	Name string
	// Args is the rest of the line.
	Args string
	// Prose is the comment without its commands.
	Prose string
}

var commandLine = regexp.MustCompile(`(?im)^ {0,3}/snodo(?:$|[\s\p{Zs}])`)

func mentionsCommand(text string) bool { return strings.Contains(strings.ToLower(text), "/snodo") }

// Commands returns a comment's commands in order.
func Commands(comment string) []Command {
	comment = Plain(comment)
	if !mentionsCommand(comment) || !commandLine.MatchString(comment) {
		return nil
	}
	code, html := literals(comment)
	var commands []Command
	var prose strings.Builder
	offset, quoted, end := 0, false, len(parsed(comment))
	for line := range strings.Lines(comment) {
		slash := offset + strings.IndexByte(line, '/')
		offset += len(line)
		if strings.TrimSpace(line) == ">>>" { // GitLab's fenced quote
			quoted = !quoted
		}
		if quoted || !commandLine.MatchString(line) || slash >= end || endOf(code, slash) > 0 || endOf(html, slash) > 0 {
			prose.WriteString(line)
			continue
		}
		_, rest := CutWord(line)
		name, args := CutWord(rest)
		commands = append(commands, Command{Name: strings.ToLower(strings.TrimRight(name, ".,:!")), Args: args})
	}
	for i := range commands {
		commands[i].Prose = strings.TrimSpace(prose.String())
	}
	return commands
}

// Flags takes the flags off the front of the command's arguments, and returns
// their values and the visible text that is left of the comment.
func (c Command) Flags(known ...string) (values map[string]string, text string, err error) {
	values = map[string]string{}
	rest := c.Args
	// Phones turn two hyphens into a dash.
	for word, after := CutWord(rest); strings.HasPrefix(word, "--") || strings.HasPrefix(word, "—"); word, after = CutWord(rest) {
		name, value, inline := strings.Cut(strings.TrimLeft(word, "-—"), "=")
		if rest = after; name == "" {
			break
		}
		if name = strings.ToLower(name); !slices.Contains(known, name) {
			return nil, "", &protocol.UnknownError{Kind: "flag", Name: name, Known: known}
		}
		if !inline {
			value, rest = CutWord(rest)
		}
		if values[name] = strings.Trim(value, "`\"'“”"); values[name] == "" {
			return nil, "", fmt.Errorf("--%s needs a value", name)
		}
	}
	return values, Visible(rest + "\n\n" + c.Prose), nil
}

// CutWord splits text after its first word.
func CutWord(text string) (word, rest string) {
	text = strings.TrimSpace(text)
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		return text[:end], strings.TrimSpace(text[end:])
	}
	return text, ""
}
