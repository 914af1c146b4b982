package protocol

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

// MaxSize is the size in bytes of the largest protocol that loads.
const MaxSize = 1 << 20

// Load reads a protocol, fills in its defaults and checks that it is well
// formed. The error is Problems, and name is the file that they cite.
func Load(name string, data []byte, installed Catalog) (p *Protocol, warnings Problems, err error) {
	p = &Protocol{Digest: fmt.Sprintf("%x", sha256.Sum256(data))}
	l := &loader{lines: map[any]int{}, slug: regexp.MustCompile(slugPattern)}
	if root := l.parse(data); root != nil {
		l.decode(root, reflect.ValueOf(p).Elem(), field{key: "the protocol"})
		l.checkRules(p, installed)
		l.advise(p, installed)
	}
	hide := tokenHider(p.Metadata)
	warnings = l.warnings.finish(name, hide)
	if len(l.errors) > 0 {
		return nil, warnings, l.errors.finish(name, hide)
	}
	return p, warnings, nil
}

// loader collects what is wrong with one file.
type loader struct {
	errors, warnings Problems
	// lines holds the line of every value that the file gave, by its address.
	lines map[any]int
	// inert lists the keys present that have no effect, the first at inertLine.
	inert     []string
	inertLine int
	slug      *regexp.Regexp
}

// fail reports an error at the line of the value that at points to.
func (l *loader) fail(at any, format string, args ...any) {
	l.errors.add(l.lines[at], format, args...)
}

func (l *loader) warn(at any, format string, args ...any) {
	l.warnings.add(l.lines[at], format, args...)
}

// tokenHider covers the tokens in metadata, which an alias can carry into any
// field and so into that field's message.
func tokenHider(metadata Metadata) *strings.Replacer {
	const shortestToken = 6
	var pairs []string
	for key, value := range metadata.Text {
		if strings.Contains(strings.ToLower(key), "token") && len(value) >= shortestToken {
			escaped := strings.Trim(strconv.Quote(value), `"`)
			pairs = append(pairs, value, "…", escaped, "…", strings.ToLower(escaped), "…")
		}
	}
	return strings.NewReplacer(pairs...)
}
