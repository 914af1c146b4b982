package validators

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/project"
	"github.com/snodo-bot/snodo-bot/protocol"
)

const rustTestModule = `(?m)^#\[cfg\(test\)\]\s*(?:pub(?:\(crate\))? )?mod \w+`

// separated is a change, with its tests told from the rest.
type separated struct {
	hasCode, hasTests bool
	// strandedTests are inside a new source file, and so cannot exist without it.
	strandedTests bool
	addedToTests  string

	// tree is the change's tests on the base's code. It starts from the change's
	// commit, where new test scripts and links have their modes.
	tree
}

func separate(e extensions.Evaluation) (separated, error) {
	globs, err := testGlobs(e.Validator.Tooling)
	if err != nil {
		return separated{}, err
	}
	isTest := func(name string) bool { return project.IsTest(name) || protocol.Covers(globs, name) }
	s := separated{tree: tree{commit: e.Workspace, written: map[string][]byte{}}}
	var added strings.Builder
	for _, file := range e.Change {
		moved, tests := file.OldPath != file.Path, isTest(file.Path) && !file.Deleted && !project.IsDoc(file.Path)
		code := !isTest(file.Path) && !project.IsDoc(file.Path) || !isTest(file.OldPath) && !project.IsDoc(file.OldPath)
		if code && file.Opaque != "submodule" {
			// Writing to a link would change its target.
			header, _, _ := strings.Cut(file.Patch, "\n@@")
			if !file.Deleted && !tests && (file.Created || moved || strings.Contains(header, " 120000\n")) {
				s.removed = append(s.removed, file.Path)
			}
			if !file.Created && !isTest(file.OldPath) {
				if s.written[file.OldPath], err = fs.ReadFile(e.Base, file.OldPath); err != nil {
					return s, err
				}
			}
			if path.Ext(file.Path) == ".rs" && !file.Deleted && !tests {
				code, tests = s.keepRustTests(file)
			}
		}
		s.hasCode, s.hasTests = s.hasCode || code, s.hasTests || tests
		for line := range strings.Lines(file.Patch) {
			if tests && line[0] == '+' {
				added.WriteString(line)
			}
		}
	}
	s.addedToTests = added.String()
	return s, nil
}

// keepRustTests puts a file's new test module after its old code, and says which of the two changed.
func (s *separated) keepRustTests(file extensions.FileChange) (code, tests bool) {
	module := regexp.MustCompile(rustTestModule)
	split := func(content []byte) (code, tests string) {
		if at := module.FindIndex(content); at != nil {
			return string(content[:at[0]]), string(content[at[0]:])
		}
		return string(content), ""
	}
	content, _ := fs.ReadFile(s.commit, file.Path) // what cannot be read has no tests
	newCode, newTests := split(content)
	oldCode, oldTests := split(s.written[file.OldPath])
	if file.Created || newTests == "" || newTests == oldTests {
		s.strandedTests = s.strandedTests || file.Created && newTests != ""
		return true, false
	}
	s.written[file.OldPath] = []byte(oldCode + "\n" + newTests)
	return strings.TrimSpace(oldCode) != strings.TrimSpace(newCode), true
}

// testGlobs reads a list of globs, or a single one.
func testGlobs(tooling protocol.Options) (globs []string, _ error) {
	var declared struct {
		Globs json.RawMessage `json:"test_globs"`
	}
	if err := tooling.Decode(&declared); err != nil || declared.Globs == nil {
		return nil, err
	}
	if declared.Globs[0] == '"' {
		declared.Globs = json.RawMessage("[" + string(declared.Globs) + "]")
	}
	if json.Unmarshal(declared.Globs, &globs) != nil {
		return nil, errors.New("tooling.test_globs must be a list of globs")
	}
	return globs, nil
}
