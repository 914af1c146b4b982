package coders

import (
	"context"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// The mock's files lie where Snodo's templates expect code and tests, under
// names that no project uses. The test needs nothing on the import path, and
// other languages' test runners pass over it.
const (
	helloSource = `def hello() -> str:
    return "Hello, world!"
`
	helloTest = `import runpy
import unittest
from pathlib import Path


class HelloTest(unittest.TestCase):
    def test_hello(self) -> None:
        source = Path(__file__).parent.parent / "src" / "snodo_hello.py"
        self.assertEqual(runpy.run_path(str(source))["hello"](), "Hello, world!")
`
)

// mock makes a fixed change without a model, for trying a protocol out.
type mock struct{}

func (mock) Implement(_ context.Context, a extensions.Assignment) (extensions.Work, error) {
	var settings struct {
		Files []extensions.FileEdit `json:"mock_files"`
	}
	notes, err := configure(a.Config, &settings)
	if err != nil {
		return extensions.Work{}, err
	}
	if settings.Files == nil {
		settings.Files = []extensions.FileEdit{
			{Path: "src/snodo_hello.py", Content: helloSource},
			{Path: "tests/test_snodo_hello.py", Content: helloTest},
		}
	}
	a.Progress("write the mock coder's files")
	return extensions.Work{Summary: "The mock coder wrote fixed files and did not read the task.", Files: settings.Files, Notes: notes}, nil
}
