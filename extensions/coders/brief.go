package coders

import (
	_ "embed"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// workPrompt is what every coder that uses a model is asked to do.
//
//go:embed prompts/work.txt
var workPrompt string

const (
	maxInstructionBytes = 32_000
	maxMapBytes         = 6_000
	maxNamesInFolder    = 40
	maxNamedFiles       = 8
	maxNamedBytes       = 32_000
)

// brief is the assignment in words, with what changes least coming first.
func brief(a extensions.Assignment) string {
	var rules []extensions.Document
	if a.Instructions != "" {
		rules = append(rules, extensions.Document{Label: "repository instructions", Text: clip(a.Instructions, maxInstructionBytes)})
	}
	if len(a.Constraints) > 0 {
		rules = append(rules, extensions.Document{Label: "constraints", Text: "- " + strings.Join(a.Constraints, "\n- ")})
	}
	text := extensions.Quote(rules...) + a.Task.Quote()
	if len(a.Feedback) > 0 {
		text += "Feedback follows. The work of any earlier attempt is already in the files.\n" + extensions.Quote(a.Feedback...)
	}
	return text
}

// repositoryMap shows as many levels of folders as fit.
func repositoryMap(paths []string) string {
	shown, complete := outline(paths, 1)
	for depth := 2; !complete; depth++ {
		var deeper string
		if deeper, complete = outline(paths, depth); len(deeper) > maxMapBytes {
			break
		}
		shown = deeper
	}
	return clip(shown, maxMapBytes)
}

// outline gives a line to each folder above the depth, and a count of files to
// each folder at it.
func outline(paths []string, depth int) (text string, complete bool) {
	var folders []string
	names := map[string][]string{}
	counts := map[string]int{}
	complete = true
	for _, file := range paths {
		entry := file
		if parts := strings.SplitN(file, "/", depth+1); len(parts) > depth {
			entry, complete = strings.TrimSuffix(file, parts[depth]), false
		}
		if counts[entry]++; counts[entry] == 1 {
			folder, _ := path.Split(strings.TrimSuffix(entry, "/"))
			if names[folder] == nil {
				folders = append(folders, folder)
			}
			names[folder] = append(names[folder], entry)
		}
	}
	slices.Sort(folders)
	var out strings.Builder
	for _, folder := range folders {
		fmt.Fprintf(&out, "./%s:", folder)
		for i, entry := range names[folder] {
			if i == maxNamesInFolder && folder != "" {
				fmt.Fprintf(&out, " and %d more", len(names[folder])-i)
				break
			}
			out.WriteString(" " + entry[len(folder):])
			if strings.HasSuffix(entry, "/") {
				fmt.Fprintf(&out, "(%d files)", counts[entry])
			}
		}
		out.WriteByte('\n')
	}
	return out.String(), complete
}

// namedFiles finds the files that a text names, by their path or by a file name
// that only one of them has.
func namedFiles(text string, paths []string) []string {
	byName := map[string][]string{}
	for _, file := range paths {
		byName[path.Base(file)] = append(byName[path.Base(file)], file)
	}
	var named []string
	for _, word := range regexp.MustCompile(`[\pL\pN_./@+-]+`).FindAllString(text, -1) {
		word = strings.TrimPrefix(strings.TrimRight(word, "."), "./")
		if len(byName[word]) == 1 && strings.Contains(word, ".") {
			word = byName[word][0]
		}
		if _, found := slices.BinarySearch(paths, word); found && !slices.Contains(named, word) && len(named) < maxNamedFiles {
			named = append(named, word)
		}
	}
	return named
}

// show quotes as many of the files, whole, as fit.
func show(files fs.FS, names []string) string {
	var shown strings.Builder
	for _, name := range names {
		if text, err := readText(files, name); err == nil && shown.Len()+len(text) <= maxNamedBytes {
			shown.WriteString(extensions.Document{Label: "a file that the task names", Text: name + ":\n" + clip(text, maxNamedBytes)}.Quote())
		}
	}
	return shown.String()
}
