// Package secrets finds credentials in text and removes them.
package secrets

import (
	"fmt"
	"sync"

	"github.com/pelletier/go-toml/v2"
	gitleaks "github.com/zricethezav/gitleaks/v8/config"
)

// Scanner finds secrets with Snodo's four rules and those of gitleaks. No
// comment in the text, gitleaks:allow included, turns a rule off. It is safe for
// concurrent use.
type Scanner struct {
	rules func() *ruleSet
}

// Hit is where a secret lies in a text, in bytes.
type Hit struct {
	Rule       string
	Start, End int
}

// NewScanner reads its rules at first use, and compiles each one only when a
// text holds its keyword.
func NewScanner() *Scanner {
	return &Scanner{sync.OnceValue(func() *ruleSet { return newRuleSet(append(snodoRules(), gitleaksRules()...)) })}
}

// Scan returns the hits in order. Some rules apply only to certain files, so
// give the text's path if it has one.
func (s *Scanner) Scan(path, text string) []Hit { return s.rules().scan(path, text) }

func snodoRules() []*rule {
	return []*rule{
		{ID: "aws_access_key", Keywords: []string{"akia"}, Regex: `AKIA[0-9A-Z]{16}`},
		{
			ID: "generic_api_key", Keywords: []string{"apikey", "api_key", "api-key", "secretkey", "secret_key", "secret-key"},
			Regex: `(?i)(?:api|secret)[_-]?key[ \t]*[:=][ \t]*(?:\\?["'])?([\w-]{20,})`,
		},
		{
			ID: "password_assignment", Keywords: []string{"password"},
			Regex: `(?i)password[ \t]*[:=][ \t]*\\?["']([^"'\n]{3,}[^"'\n\\])\\?["']`,
		},
		{ID: "pem_header", Keywords: []string{"-----begin"}, Regex: `-----BEGIN (?:RSA |EC )?PRIVATE KEY-----`},
	}
}

// genericRule is gitleaks' guess at any random-looking value after a word like "key".
const genericRule = "generic-api-key"

// gitleaksRules takes only the rules from gitleaks. Its own detector compiles
// them all before the first scan.
func gitleaksRules() []*rule {
	var config struct {
		Rules     []*rule
		Allowlist allowlist
	}
	if err := toml.Unmarshal([]byte(gitleaks.DefaultConfig), &config); err != nil {
		panic(fmt.Sprintf("the rules built into gitleaks do not parse: %v", err))
	}
	// Lockfiles and vendored code are full of hashes that look like keys, but a
	// token that names its vendor is a secret in any file.
	noisyFiles := &allowlist{Paths: config.Allowlist.Paths}
	placeholders := &allowlist{Regexes: config.Allowlist.Regexes, Stopwords: config.Allowlist.Stopwords}
	for _, r := range config.Rules {
		if r.Allowlists = append(r.Allowlists, placeholders); r.ID == genericRule {
			r.Allowlists = append(r.Allowlists, noisyFiles)
		}
	}
	return config.Rules
}
