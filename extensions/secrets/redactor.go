package secrets

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Redacted takes the place of a secret.
const Redacted = "[redacted]"

// shortestKnown keeps a value such as "1" from blanking ordinary text.
const shortestKnown = 6

// Redactor removes secrets from logs, comments, the audit log and transcripts.
// It is safe for concurrent use.
type Redactor struct {
	scanner *Scanner
	shapes  *ruleSet

	mu sync.RWMutex
	// known holds each spelling under its first bytes, so that the cost of a
	// text does not grow with the number of tokens that a server has seen.
	known map[string][]string
}

// NewRedactor removes the known values, whatever has the shape of a credential,
// and what the scanner finds.
func NewRedactor(scanner *Scanner, known ...string) *Redactor {
	r := &Redactor{scanner: scanner, shapes: newRuleSet(credentialShapes()), known: map[string][]string{}}
	for _, secret := range known {
		r.Add(secret)
	}
	return r
}

// credentialShapes are wider than a scanner's rules can be, since a needless
// redaction stops nobody's work. None takes in a quote, so JSON stays JSON.
func credentialShapes() []*rule {
	const value = "[^\\s\"'`\\\\<>@,;&()\\[\\]{}]+"
	prefixes := strings.Fields(`ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- gldt- glrt- glcbt- glptt- gloas- glsoat- glagent- sk-ant- sk-proj-`)
	return []*rule{
		{Keywords: prefixes, Regex: `(?:^|[^A-Za-z]|\\[nrt]|%3[AD]|\[[\d;]*m)((?:` + strings.Join(prefixes, "|") + `)` + value + `)`},
		{Keywords: []string{"://"}, Regex: `://([^\s/"'\\:@?#]*:[^\s/"\\?#]+|[\w.~%-]{20,})@`},
		{
			Keywords: []string{"authorization", "private-token", "gitlab-token"},
			Regex:    `(?i)(?:authorization[\\"':= \[]+(?:basic|bearer|token) +|(?:private|gitlab)-token[\\"']*[:=][\\"' \[]*)(` + value + `)`,
		},
		// Gitea's tokens look like commit ids, and others like UUIDs, so only a label gives them away.
		{
			Keywords: []string{"token", "secret", "password", "apikey", "api_key"},
			Regex:    `(?i)(?:token|secret|password|api_?key)[\\"']* *[:=][\\"' ]*([0-9a-f][0-9a-f-]{35,})`,
		},
		{
			Keywords: []string{"-----begin"},
			Regex:    keyHeader + `(?s:[^"]*?-----END[A-Z0-9 ]*-----|(?:(?:\s|\\[rn])+[A-Za-z0-9+/=]{16,})*)`,
		},
	}
}

const keyHeader = `-----BEGIN[A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----`

// Add makes a value known. One of fewer than six bytes is ignored.
func (r *Redactor) Add(secret string) {
	if secret = strings.TrimSpace(secret); len(secret) < shortestKnown {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, spelling := range spellings(secret) {
		if start := spelling[:shortestKnown]; !slices.Contains(r.known[start], spelling) {
			r.known[start] = append(r.known[start], spelling)
		}
	}
}

// spellings lists the forms in which a secret reaches a log.
func spellings(secret string) []string {
	inJSON, _ := json.Marshal(secret) // a string always encodes
	quoted := strconv.Quote(secret)
	all := []string{secret, string(inJSON[1 : len(inJSON)-1]), quoted[1 : len(quoted)-1], url.QueryEscape(secret), url.PathEscape(secret)}
	// In basic auth the user's name shifts the secret by 0 to 2 bytes. Only the
	// characters that depend on the secret alone are the same for every name.
	for shift := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, shift), secret...))
		all = append(all, encoded[(8*shift+5)/6:8*(shift+len(secret))/6])
	}
	return all
}

// String returns the text with every secret replaced.
func (r *Redactor) String(s string) string {
	hits := append(r.findKnown(s), r.shapes.scan("", s)...)
	for _, hit := range r.scanner.Scan("", s) {
		if !isIdentifier(s[hit.Start:hit.End], hit.Rule) {
			hits = append(hits, hit)
		}
	}
	if len(hits) == 0 {
		return s
	}
	slices.SortFunc(hits, func(a, b Hit) int { return a.Start - b.Start })
	var secrets []span
	for _, hit := range hits {
		secrets = extend(secrets, span{hit.Start, hit.End})
	}
	var clean strings.Builder
	done := 0
	for _, secret := range secrets {
		clean.WriteString(s[done:secret.start])
		clean.WriteString(Redacted)
		done = secret.end
	}
	return clean.String() + s[done:]
}

func (r *Redactor) findKnown(s string) (hits []Hit) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for i := 0; i+shortestKnown <= len(s); i++ {
		for _, spelling := range r.known[s[i:i+shortestKnown]] {
			if strings.HasPrefix(s[i:], spelling) {
				hits = append(hits, Hit{Start: i, End: i + len(spelling)})
			}
		}
	}
	return hits
}

// isIdentifier reports whether a scanner's hit is more likely a commit id, a
// SHA-256 digest or, where no vendor's rule claims it, a UUID.
func isIdentifier(text, rule string) bool {
	isUUID := len(text) == 36 && strings.Count(text, "-") == 4 && rule == genericRule
	return (len(text) == 40 || len(text) == 64 || isUUID) && strings.Trim(text, "0123456789abcdef-") == ""
}
