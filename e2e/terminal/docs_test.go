package terminal_test

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
)

var update = flag.Bool("update", false, "rewrite the command reference in docs/terminal.md")

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	t.Parallel()
	const page, heading = "../../docs/terminal.md", "\n## Command reference\n"
	help := func(args ...string) string {
		text, _, _ := strings.Cut(rig.Run(t, ".", rig.Environ(t), append(args, "--help")...).Stdout, "\nGlobal Flags:")
		return regexp.MustCompile(`(?m)^ +-h, --help .*\n`).ReplaceAllString(text, "")
	}
	want, _, _ := strings.Cut(read(t, page), heading)
	want += heading + "\nThis is each command's `--help`. All take `--json`.\n"
	for _, listed := range regexp.MustCompile(`(?m)^  ([a-z-]+)  +[A-Z]`).FindAllStringSubmatch(help(), -1) {
		if name := listed[1]; name != "help" && name != "completion" {
			want += "\n### " + name + "\n\n```text\n" + strings.TrimSuffix(help(name), "\nFlags:\n") + "```\n"
		}
	}
	if *update {
		require.NoError(t, os.WriteFile(page, []byte(want), 0o644))
	}
	assert.Equal(t, want, read(t, page), "run go test ./e2e/terminal -run Reference -update")
}
