package predicates

import (
	"errors"
	"io"
	"io/fs"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// binaryScanLimit is how much of a binary file is scanned. Text that git takes
// for binary is far smaller.
const binaryScanLimit = 1 << 20

// addedText joins the lines that a change adds to a file, and gives the number
// of each. A patch shows nothing of a binary file, yet one NUL byte or UTF-16
// makes a file binary, so such a file is read from the tree.
func addedText(file extensions.FileChange, tree fs.FS) (text string, numbers []int, err error) {
	if file.Opaque == "binary" && !file.Deleted {
		text, err = readWithoutNULs(tree, file.Path)
		for n := range strings.Count(text, "\n") + 1 {
			numbers = append(numbers, n+1)
		}
		return text, numbers, err
	}
	lines, err := file.Lines()
	if err != nil {
		// The parser's message can quote a line, and so a secret.
		return "", nil, errors.New("its patch cannot be read")
	}
	var added strings.Builder
	for line := range lines {
		if line.Old == 0 {
			added.WriteString(line.Text + "\n")
			numbers = append(numbers, line.New)
		}
	}
	return added.String(), numbers, nil
}

func readWithoutNULs(tree fs.FS, path string) (string, error) {
	file, err := tree.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, binaryScanLimit))
	return strings.ReplaceAll(string(content), "\x00", ""), err
}
