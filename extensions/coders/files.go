package coders

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/agnivade/levenshtein"
)

const maxFileBytes = 16 << 20

func readText(files fs.FS, name string) (string, error) {
	info, err := fs.Stat(files, name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("%s does not exist; find it with list_files or search", name)
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a file; list_files shows a folder", name)
	case info.Size() > maxFileBytes:
		return "", fmt.Errorf("%s is over %d MB; use search or run_command", name, maxFileBytes>>20)
	}
	content, err := fs.ReadFile(files, name)
	if text := string(content); !strings.Contains(text, "\x00") {
		return text, err
	}
	return "", fmt.Errorf("%s is binary", name)
}

func (t *toolbox) readFile(args arguments) (string, error) {
	text, err := readText(t.Checkout, args.Path)
	if err != nil {
		return "", err
	}
	var part strings.Builder
	number := 0
	for line := range strings.Lines(text) {
		if number++; number < args.Start || args.End > 0 && number > args.End {
			continue
		}
		if part.Len() > 0 && part.Len()+len(line) > t.outputLimit-100 {
			return fmt.Sprintf("%s[cut; read on with start=%d]", &part, number), nil
		}
		part.WriteString(line)
	}
	return cmp.Or(part.String(), fmt.Sprintf("nothing there: the file has %d lines", number)), nil
}

// change runs one of the tools that alter a file.
func (t *toolbox) change(tool string, args arguments) error {
	if t.Protected(args.Path) {
		return fmt.Errorf("%s is protected: changing it would halt the run. Do the task without it, or finish and say what a person must change there", args.Path)
	}
	if tool == "delete_file" {
		return t.Checkout.Remove(args.Path)
	}
	before, err := readText(t.Checkout, args.Path)
	var after string
	if tool == "write_file" {
		after, err = rewrite(before, args)
	} else if err == nil {
		after, err = edit(before, args)
	}
	if err != nil {
		return err
	}
	return t.Checkout.WriteFile(args.Path, []byte(after))
}

// rewrite guards against a model that writes "the rest is unchanged" in place of the rest.
func rewrite(before string, args arguments) (string, error) {
	if !args.Shorten && len(before)-len(args.Content) >= 1024 && len(args.Content)*10 <= len(before)*4 {
		return "", fmt.Errorf("not written: this would shrink %s from %d to %d bytes. Use edit_file to change a part, or set acknowledge_short_rewrite",
			args.Path, len(before), len(args.Content))
	}
	return withEndingsOf(before, args.Content), nil
}

// edit matches whatever the line endings are, and leaves every other byte alone.
func edit(before string, args arguments) (string, error) {
	if args.Old == "" {
		return "", errors.New("old is empty; give the text to replace, or use write_file")
	}
	old, err := regexp.Compile(strings.ReplaceAll(regexp.QuoteMeta(withLF(args.Old)), "\n", `\r?\n`))
	if err != nil {
		return "", errors.New("old is too long; edit in smaller steps")
	}
	matches := old.FindAllStringIndex(before, 10)
	if len(matches) == 0 {
		return "", fmt.Errorf("old is not in %s; it must match exactly, indentation included. %s", args.Path, nearest(before, args.Old))
	}
	if len(matches) > 1 && !args.All {
		var lines []int
		for _, match := range matches {
			lines = append(lines, 1+strings.Count(before[:match[0]], "\n"))
		}
		return "", fmt.Errorf("old occurs more than once in %s, at lines %v; add surrounding lines to it, or set all", args.Path, lines)
	}
	return old.ReplaceAllLiteralString(before, withEndingsOf(before, args.New)), nil
}

// nearest shows the passage that starts most like the wanted one, so that the
// model can retry without another read.
func nearest(text, wanted string) string {
	lines := strings.Split(withLF(text), "\n")
	first := headline(wanted)
	best, least := 0, len(first)
	for i, line := range lines {
		if distance := levenshtein.ComputeDistance(headline(line), first); distance < least {
			best, least = i, distance
		}
	}
	if least > len(first)/2 {
		return "Nothing there is like it: read the file again."
	}
	end := min(best+strings.Count(wanted, "\n")+3, len(lines))
	return fmt.Sprintf("The nearest text starts at line %d:\n%s", best+1, strings.Join(lines[best:end], "\n"))
}

func withLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// withEndingsOf gives a text CRLF line endings if most of the file's lines have them.
func withEndingsOf(file, text string) string {
	if 2*strings.Count(file, "\r\n") > strings.Count(file, "\n") {
		return strings.ReplaceAll(withLF(text), "\n", "\r\n")
	}
	return text
}
