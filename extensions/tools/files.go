package tools

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions/project"
)

const (
	maxFileSize = 8 << 20
	maxListed   = 500
)

func readFile(_ context.Context, r request) (string, error) { return readText(r.Workspace, r.Path) }

func readText(files fs.FS, name string) (string, error) {
	file, err := files.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	switch {
	case err != nil:
		return "", err
	case len(content) > maxFileSize:
		return "", fmt.Errorf("%s is larger than %d MB", name, maxFileSize>>20)
	case bytes.IndexByte(content, 0) >= 0:
		return "", fmt.Errorf("%s is binary", name)
	}
	return string(content), nil
}

func readLines(_ context.Context, r request) (string, error) {
	text, err := readText(r.Workspace, r.Path)
	if err != nil {
		return "", err
	}
	var shown strings.Builder
	number := 0
	for line := range strings.Lines(text) {
		if number++; r.Start <= number && number <= r.End {
			fmt.Fprintf(&shown, "%d: %s", number, line)
		}
	}
	if shown.Len() == 0 {
		return "", fmt.Errorf("there are no lines from %d to %d: %s has %d", r.Start, r.End, r.Path, number)
	}
	return shown.String(), nil
}

func listFiles(ctx context.Context, r request) (string, error) {
	paths, err := under(ctx, r)
	if len(paths) <= maxListed {
		return strings.Join(paths, "\n"), err
	}
	// Too many to show: each subfolder stands for its files.
	for i, name := range paths {
		start := len(strings.TrimPrefix(r.Directory+"/", "./"))
		if slash := strings.IndexByte(name[start:], '/'); slash >= 0 {
			paths[i] = name[:start+slash+1]
		}
	}
	return strings.Join(slices.Compact(paths), "\n"), nil
}

func summarize(ctx context.Context, r request) (string, error) {
	paths, err := under(ctx, r)
	if err != nil {
		return "", err
	}
	title := regexp.MustCompile(`(?m)^(?:#+|=|title:) +(.+)|^(\w.*)\n===`)
	status := regexp.MustCompile(`(?im)^[-#*_ ]*status(?:[*_ ]*:|[*_ ]*\r?$)[*_\s]*(.+)`)
	var summary strings.Builder
	for i, name := range slices.DeleteFunc(paths, func(name string) bool { return !project.IsDoc(name) }) {
		if i == maxListed {
			return summary.String() + "[more documents are left out]", nil
		}
		text, _ := readText(r.Workspace, name) // a picture is listed by name alone
		summary.WriteString(name + "\n")
		if found := title.FindStringSubmatch(text); found != nil {
			fmt.Fprintf(&summary, "  title: %.200s\n", strings.TrimSpace(found[1]+found[2]))
		}
		if found := status.FindStringSubmatch(text); found != nil {
			fmt.Fprintf(&summary, "  status: %.200s\n", strings.TrimSpace(found[1]))
		}
	}
	return summary.String(), nil
}

func under(ctx context.Context, r request) (paths []string, _ error) {
	all, err := r.Workspace.Paths(ctx)
	if err != nil {
		return nil, broken(err)
	}
	for _, name := range all {
		if r.Directory == "." || strings.HasPrefix(name, r.Directory+"/") {
			paths = append(paths, name)
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("there are no files under %s", r.Directory)
	}
	return paths, nil
}
