package protocol_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/snodo-bot/snodo-bot/protocol"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct{ glob, matches, misses string }{
		{"*", "a a/b .x", ""},
		{"*.go", "a.go a/b.go .go", "a.goo a.GO"},
		{"src/**", "src/a src/a/b", "src srcs/a x/src/a"},
		{"**/a.go", "a.go x/a.go x/y/a.go", "xa.go x/ya.go"},
		{"a/**/b", "a/b a/x/b a/x/y/b", "ab a/xb"},
		{"a**/b", "a/b ax/y/b", "ab"},
		{"?.é", "a.é ü.é", ".é ab.é"},
		{"[a-c]x", "ax cx", "dx x"},
		{"[!a-c]x", "dx", "bx"},
		{"[]-]", "] -", "a"},
		{"a[", "a[", "a"},
		{"[!]", "[!]", "a"},
		{strings.Repeat("*a", 100) + "b", strings.Repeat("a", 999) + "b", strings.Repeat("a", 999)},
	} {
		for path := range strings.FieldsSeq(c.matches) {
			assert.True(t, protocol.Match(c.glob, path), "%s %s", c.glob, path)
		}
		for path := range strings.FieldsSeq(c.misses) {
			assert.False(t, protocol.Match(c.glob, path), "%s %s", c.glob, path)
		}
	}
}

func TestCovers(t *testing.T) {
	for root := range strings.FieldsSeq(`docs docs/ ./docs /docs/ docs/** d?cs **/adr docs\adr docs/adr/[id] . *.md`) {
		assert.True(t, protocol.Covers([]string{"x", root}, "docs/adr/[id]/1.md"), root)
	}
	for _, root := range []string{"", "doc", "adr", "docs/ad", "*.go"} {
		assert.False(t, protocol.Covers([]string{root}, "docs/adr/[id]/1.md"), root)
	}
}

func TestProtects(t *testing.T) {
	p := &protocol.Protocol{ProtectedPaths: []string{"docs/adr/**"}}
	for path := range strings.FieldsSeq(`docs/adr/1.md .snodo .SNODO/protocol.yml .ſnodo/x a/../.snodo/x .GitHub/Workflows/ci.yml
		.github/actions/a/action.yml .gitlab-ci.yml .gitlab/ci/a.yml .gitea/workflows/a.yml .forgejo/workflows/a.yml`) {
		assert.True(t, p.Protects(path), path)
	}
	for path := range strings.FieldsSeq("docs/a.md .snodox .github/README.md testdata/.snodo/protocol.yml") {
		assert.False(t, p.Protects(path), path)
	}
}
