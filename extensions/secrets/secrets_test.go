package secrets_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	gitleaks "github.com/zricethezav/gitleaks/v8/config"

	"github.com/snodo-bot/snodo-bot/extensions/secrets"
)

// The made-up secrets are put together here so that no scanner stops this file.
const (
	noise    = "x7Kq9ZpL2mVb8RtY" + "4wNc6HdJ3sFg5AeU1oXi"
	commit   = "3f786850e387550fdab8" + "36ed7e6dc881de23001b"
	keyStart = "-----BEGIN RSA " + "PRIVATE KEY-----"
	key      = keyStart + "\n" + noise + noise + "\n" + noise + "\n-----END RSA PRIVATE KEY-----"
)

func TestScanner(t *testing.T) {
	scanner := secrets.NewScanner()
	for _, c := range []struct{ path, text, rule, secret string }{
		{"a.go", "id := \"%s\"", "aws_access_key", "AKIA" + "ABCDEFGH12345678"},
		{"a.py", "API_KEY = %s", "generic_api_key", strings.Repeat("a", 20)},
		{"a.py", "Password: '%s'", "password_assignment", "swordfish"},
		{"a.pem", "%s", "pem_header", keyStart},
		{"a.pem", "one\n%s\ntwo", "private-key", key},
		{"a.go", "one\ntwo\nx := \"%s\" // gitleaks:allow\n", "github-pat", "ghp_" + noise},
		{"node_modules/gitleaks.toml", "%s", "github-pat", "ghp_" + noise},
		{"a.yml", "auth_token:\n  \"%s\"", "generic-api-key", noise},
	} {
		text := fmt.Sprintf(c.text, c.secret)
		start := strings.Index(text, c.secret)
		assert.Contains(t, scanner.Scan(c.path, text), secrets.Hit{Rule: c.rule, Start: start, End: start + len(c.secret)})
	}
	for path, text := range map[string]string{
		"a.go":   "password := os.Getenv(\"PASSWORD\")\nkey = keyboardLayoutName\n",
		"a.yml":  "token: ${{ secrets.GITHUB_TOKEN }}\nx: ghp_" + strings.Repeat("x", 36),
		"b.go":   "publicKey = \"" + noise + "\"",
		"go.sum": "example.com/api_key=" + noise[:18] + "\n",
	} {
		assert.Empty(t, scanner.Scan(path, text), path)
	}
}

// Rules compile late, so one that a new gitleaks breaks must be found here.
func TestEveryRuleCompiles(t *testing.T) {
	var keywords []string
	for _, list := range regexp.MustCompile(`(?s)keywords = \[(.*?)"\s*,?\s*\]`).FindAllStringSubmatch(gitleaks.DefaultConfig, -1) {
		keywords = append(keywords, list[1])
	}
	require.Greater(t, len(keywords), 200)
	assert.NotPanics(t, func() { secrets.NewScanner().Scan("a.yml", strings.Join(keywords, "\n")) })
}

func TestRedactorRemovesKnownValues(t *testing.T) {
	const known = `tr0ub<dor "&" é/3`
	redactor := secrets.NewRedactor(secrets.NewScanner(), "", "1", known)
	inJSON, err := json.Marshal(known)
	require.NoError(t, err)
	assert.Equal(t, `1 [redacted] "[redacted]" [redacted]`, redactor.String("1 "+known+" "+string(inJSON)+" "+url.QueryEscape(known)))

	for _, user := range []string{"a:", "ab:", "abc:"} {
		encoded := base64.StdEncoding.EncodeToString([]byte(user + known))
		assert.Regexp(t, `^.{3,6}\[redacted\].{0,3}$`, redactor.String(encoded))
	}
}

func TestRedactorRemovesShapes(t *testing.T) {
	redactor := secrets.NewRedactor(secrets.NewScanner())
	for _, c := range []struct{ text, secret string }{
		{"got %s here", "ghs_a"},
		{`{"m":"a\n%s"}`, "ghs_12_" + strings.Repeat("eyJ.a-b+/", 70)},
		{"\x1b[31m%s", "glpat-" + "a.01.b"},
		{"fetch https://%s@git.example/a.git failed", "bot:p@ss"},
		{"postgres://%s@db/x", "me:pw"},
		{"Authorization: Basic %s", "YTpi"},
		{`{"Private-Token":["%s"]}`, "abc"},
		{"GITEA_TOKEN=%s", commit},
		{"before\n%s\nafter", key},
		{`{"key":"%s"}`, strings.ReplaceAll(key, "\n", `\n`)},
		{"%s\ncut short", keyStart + "\n" + noise},
		{`{"m":"password=\"%s\""}`, "swordfish"},
		{"slack %s", "xoxb-" + "123456789012-1234567890123-" + noise[:24]},
	} {
		assert.Equal(t, fmt.Sprintf(c.text, secrets.Redacted), redactor.String(fmt.Sprintf(c.text, c.secret)))
	}
}

const logLine = `{"level":"info","repo":"acme/api","key":"` + commit + `","tokens":1234,"message":"pushed ` + commit + `"}` + "\n"

func TestRedactorLeavesOrdinaryText(t *testing.T) {
	redactor := secrets.NewRedactor(secrets.NewScanner())
	for _, text := range []string{
		logLine, "highs_and_lows task-ant-farm", "ssh://git@example.com:22/a https://example.com:8080/@me", "sourcegraph " + commit,
		"the token expired; check the password", `{"idempotency_key":"` + "01890a5d-ac96-774b-bcce-b302099a8057" + `"}`,
	} {
		assert.Equal(t, text, redactor.String(text))
	}
}

func TestWriterRedactsAcrossWrites(t *testing.T) {
	redactor := secrets.NewRedactor(secrets.NewScanner(), "hunter2!")
	text := "a hunter2! b\n" + key + "\nlast hunter2!"
	for size := 1; size <= len(text); size += 7 {
		var out strings.Builder
		w := redactor.Writer(&out)
		for rest := text; rest != ""; rest = rest[min(size, len(rest)):] {
			_, err := io.WriteString(w, rest[:min(size, len(rest))])
			require.NoError(t, err)
		}
		assert.Equal(t, "a [redacted] b\n[redacted]\n", out.String(), size)
		require.NoError(t, w.(io.Closer).Close())
		assert.Equal(t, "a [redacted] b\n[redacted]\nlast [redacted]", out.String(), size)
	}
}

func TestConcurrentUse(t *testing.T) {
	redactor := secrets.NewRedactor(secrets.NewScanner())
	var out strings.Builder
	w := redactor.Writer(&out)
	var group sync.WaitGroup
	for i := range 20 {
		group.Go(func() {
			value := fmt.Sprintf("value-%d-end", i)
			redactor.Add(value)
			fmt.Fprintln(w, "key", value)
		})
	}
	group.Wait()
	assert.Equal(t, strings.Repeat("key [redacted]\n", 20), out.String())
}

func BenchmarkFirstScan(b *testing.B) {
	for b.Loop() {
		secrets.NewScanner().Scan("", logLine)
	}
}

func BenchmarkRedact(b *testing.B) {
	redactor := secrets.NewRedactor(secrets.NewScanner(), noise)
	for name, text := range map[string]string{"log line": logLine, "prose": strings.Repeat("The run finished and the change was pushed.\n", 1000)} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				redactor.String(text)
			}
		})
	}
}
