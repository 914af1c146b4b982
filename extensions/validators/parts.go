package validators

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/project"
)

const (
	// partSize is the most of a diff that one call holds, about 32,000 tokens.
	partSize    = 128 << 10
	minPartSize = 2 << 10
	// A lockfile's patch is read like any other up to this size.
	maxLockfilePatch = 16 << 10

	sourceExtensions = ".c .cc .cjs .cpp .cs .go .h .html .java .js .jsx .kt .lua .mjs .php .pl .ps1 .py .rb .rs .sh .sql .swift .ts .tsx .yaml .yml"
	looksLikeCode    = `(?m)^new (file )?mode 100755|^\+#!|^\+\s*(import|from|def|func|class|const|var|let|curl|wget) [^=]|\b(function|eval|exec|require|system)\s*\(`
)

// excerpt is a file's patch, or a stretch of it.
type excerpt struct {
	path, text string
	// line is where it starts in the new file, if it continues another excerpt.
	line      int
	continues bool
}

// part is the excerpts that one call holds.
type part []excerpt

// readable returns what a judge is shown of a change, and names the rest. Anyone
// can put code under vendor/ or dist/, so such paths are read like any other.
func readable(e extensions.Evaluation) (excerpts []excerpt, unread []string) {
	for _, file := range e.Change {
		text, why := file.Patch, file.Opaque
		if source, ok := disguisedSource(e.Workspace, file); ok {
			text, why = text+"@@ -0,0 +1 @@\n+"+strings.ReplaceAll(source, "\n", "\n+")+"\n", ""
		} else if isLargeLockfile(file) {
			text, why = text[:strings.Index(text, "\n")+1], "generated"
		}
		if why != "" && !file.Deleted {
			unread = append(unread, fmt.Sprintf("%s (%s)", file.Path, why))
		}
		excerpts = append(excerpts, excerpt{path: file.Path, text: text})
	}
	return excerpts, unread
}

func isLargeLockfile(file extensions.FileChange) bool {
	name := path.Base(file.Path)
	return len(file.Patch) > maxLockfilePatch && project.IsGenerated(name) && project.IsManifest(name) &&
		!regexp.MustCompile(looksLikeCode).MatchString(file.Patch)
}

// disguisedSource reads a source file that git calls binary, as one NUL byte in a comment makes it.
func disguisedSource(workspace fs.FS, file extensions.FileChange) (string, bool) {
	if file.Opaque != "binary" || file.Deleted {
		return "", false
	}
	extension := strings.ToLower(path.Ext(file.Path))
	if extension != "" && !slices.Contains(strings.Fields(sourceExtensions), extension) {
		return "", false
	}
	content, err := fs.ReadFile(workspace, file.Path)
	return strings.ReplaceAll(string(content), "\x00", ""), err == nil && (extension != "" || strings.HasPrefix(string(content), "#!"))
}

// pack fills parts of at most limit bytes, and cuts only a file that no part
// could hold. There is always one part, if an empty one.
func pack(excerpts []excerpt, limit int) []part {
	parts, room := []part{nil}, limit
	add := func(e excerpt) {
		if len(e.text) > room {
			parts, room = append(parts, nil), limit
		}
		parts[len(parts)-1], room = append(parts[len(parts)-1], e), room-len(e.text)
	}
	for _, rest := range excerpts {
		for len(rest.text) > limit {
			var first excerpt
			first, rest = rest.cut(limit)
			add(first)
		}
		add(rest)
	}
	return parts
}

// cut splits after a line, or within one that is very long.
func (e excerpt) cut(limit int) (first, rest excerpt) {
	at := strings.LastIndexByte(e.text[:limit], '\n') + 1
	if at < limit/2 {
		for at = limit; at > limit-utf8.UTFMax && !utf8.RuneStart(e.text[at]); {
			at--
		}
	}
	first, rest = e, excerpt{e.path, e.text[at:], e.line, true}
	first.text = e.text[:at]
	for line := range strings.Lines(first.text) {
		if strings.HasPrefix(line, "@@ -") {
			_, position, _ := strings.Cut(line, "+")
			_, _ = fmt.Sscanf(position, "%d", &rest.line)
		} else if line[0] != '-' && line[0] != '\\' && strings.HasSuffix(line, "\n") {
			rest.line++
		}
	}
	return first, rest
}

func (p part) size() (size int) {
	for _, e := range p {
		size += len(e.text)
	}
	return size
}

func (p part) String() string {
	var diff strings.Builder
	for _, e := range p {
		if e.continues {
			fmt.Fprintf(&diff, "@@ %q continues at line %d @@\n", e.path, e.line)
		}
		diff.WriteString(e.text)
	}
	return diff.String()
}
