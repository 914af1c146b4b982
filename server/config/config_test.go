package config_test

import (
	"encoding/pem"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/engine/sandbox"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/server/config"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/settings.md")

func source(environ ...string) config.Source {
	return config.Source{Environ: environ, Tier: sandbox.Full, Hosts: []config.HostKind{
		{Name: "forge", Required: []config.Key{config.URL, config.Token, config.WebhookSecret}, Optional: []config.Key{config.SigningToken}},
		{Name: "apps", Required: []config.Key{config.AppID, config.PrivateKey}},
	}}
}

func file(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "snodo-bot.yml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func load(t *testing.T, from config.Source) *config.Config {
	t.Helper()
	cfg, err := config.Load(from)
	require.NoError(t, err)
	return cfg
}

func TestDefaultsAreFiniteAndServeNothing(t *testing.T) {
	cfg := load(t, source())
	repo := cfg.For("forge", "a/b")
	assert.False(t, cfg.Serves("a/b"))
	assert.Empty(t, cfg.Hosts)
	assert.Empty(t, cfg.Secrets())
	assert.Zero(t, repo.Unattended)
	assert.Equal(t, time.Hour, repo.RunTimeout)
	assert.Equal(t, []int64{5e6, 5e7, 2e8}, []int64{repo.RunTokens, repo.RepoDailyTokens, cfg.DailyTokens})
	assert.Equal(t, sandbox.Policy{Tier: sandbox.Full, Hidden: []string{cfg.DataDir}}, repo.Sandbox)
}

func TestEnvironmentWinsOverFileOverSaved(t *testing.T) {
	token := file(t, "\ufefffrom-a-file\r\n")
	from := source("SNODO_WORKERS= 9 ", "SNODO_RUN_TOKENS=", "SNODO_FORGE_TOKEN_FILE="+token, "OPENAI_API_KEY_FILE="+token, "SNODO_CONFIG="+file(t,
		"\ufeffworkers: 2\r\nSNODO_LISTEN: 9000\r\nrun-tokens: 1_000\r\nforge:\r\n  url: http://forge.test/sub/\r\n  token: unused\r\nmodel:\r\n"))
	from.Saved = map[string]string{"SNODO_RUN_TOKENS": "5", "SNODO_FORGE_SIGNING_TOKEN": "signing", "SNODO_MODEL": "openai/m", "SNODO_DATA_DIR": "/no"}
	cfg := load(t, from)
	assert.Equal(t, 9, cfg.Workers)
	assert.Equal(t, ":9000", cfg.Listen)
	assert.NotEqual(t, "/no", cfg.DataDir)
	assert.EqualValues(t, 1000, cfg.For("", "").RunTokens)
	assert.Equal(t, "openai/m", cfg.For("", "").Models.Default)
	require.Len(t, cfg.Hosts, 1)
	assert.Equal(t, "http://forge.test/sub", cfg.Hosts[0].URL)
	assert.Equal(t, "from-a-file", cfg.Hosts[0].Token)
	assert.Equal(t, "from-a-file", cfg.Getenv("OPENAI_API_KEY"))
	assert.Contains(t, cfg.For("", "").Sandbox.Hidden, token)
}

func TestEveryProblemIsReportedAtOnce(t *testing.T) {
	cfg, err := config.Load(source(
		"SNODO_WORKERS=many", "SNODO_RUN_TIMEOUT=30", "SNODO_FORGE_URL=https://forge.test", "SNODO_UNATTENDED=merge,push",
		"SNODO_ADMIN_TOKEN=a", "SNODO_ADMIN_TOKEN_FILE=b", "OPENAI_API_KEY_FILE=/nowhere", "SNODO_MODEL=anthropic/m",
		"SNODO_DATABASE_URL=mysql://u:hunter2@db", "SNODO_SANDBOX_TIER=none", "SNODO_SANDBOX_ENV=SNODO_FORGE_TOKEN",
		"SNODO_APPS_PRIVATE_KEY=key.pem", "SNODO_DAILY_TOKENS=0", "SNODO_ALLOW=https://forge.test/a/b", "SNODO_CODERS=[{title: x}]",
		"SNODO_CONFIG="+file(t, "listen: :1\nalow: a/b\nlisten: :2\noverrides:\n  - egres: x\n  - {host: nope, run_tokens: -1}\n")))
	assert.Nil(t, cfg)
	for _, want := range []string{
		`SNODO_WORKERS: expected a whole number`, `SNODO_RUN_TIMEOUT: expected a time`, `not "push"`,
		"forge is configured by half: also set SNODO_FORGE_TOKEN, SNODO_FORGE_WEBHOOK_SECRET",
		"SNODO_ADMIN_TOKEN and SNODO_ADMIN_TOKEN_FILE are both set", "OPENAI_API_KEY_FILE: open /nowhere", "ANTHROPIC_API_KEY",
		"SNODO_DATABASE_URL: expected postgres", "needs SNODO_SECRET_KEY", "SNODO_SANDBOX_TIER", "never given to repository code",
		"add _FILE", "SNODO_DAILY_TOKENS", "SNODO_ALLOW: expected owner/repo", "field title not found",
		"snodo-bot.yml:2: alow is not a setting here: did you mean allow?", "snodo-bot.yml:3: listen is set twice",
		"item 1: egres is not a setting here: did you mean egress?", "item 1 needs `host` or `repos`", `not "nope"`, "item 2: run_tokens",
	} {
		assert.ErrorContains(t, err, want)
	}
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestAMisspeltVariableWarns(t *testing.T) {
	assert.Equal(t, []string{"SNODO_ALOW is not a setting: did you mean SNODO_ALLOW?"}, load(t, source("SNODO_ALOW=a/b", "SNODO_BOT_PORT=1")).Warnings)
}

func TestServes(t *testing.T) {
	cfg := load(t, source("SNODO_ALLOW=Acme/*, */docs ,tools/a.b,"))
	for path, want := range map[string]bool{
		"acme/app": true, "ACME/group/app": true, "x/docs": true, "tools/a.b": true,
		"tools/aXb": false, "acme2/app": false, "evil/acme/app": false, "x/docs2": false, "": false,
	} {
		assert.Equal(t, want, cfg.Serves(path), path)
	}
	assert.True(t, load(t, source("SNODO_ALLOW=*")).Serves("a/b"))
}

func TestOverridesAndSecrets(t *testing.T) {
	cfg := load(t, source("SNODO_EGRESS=*.a.test,b.test:8443", "SNODO_UNATTENDED=Approve", "NPM_TOKEN=npm-secret", "CI=1", "LAB=lab-secret",
		"SNODO_SANDBOX_ENV=NPM_TOKEN,CI,UNSET,A=b", "SNODO_SANDBOX_TIER=basic", "SNODO_SECRET_KEY=sixteen-letters-or-more",
		"SNODO_DATABASE_URL=postgres://u:db-secret@db.test/x", `SNODO_MODEL_ENDPOINTS=[{"name": "lab", "url": "http://lab.test", "key_env": "LAB"}]`,
		"SNODO_CONFIG="+file(t, `
overrides:
  - host: forge
    run_tokens: 7
    unattended: []
  - repos: [acme/*]
    run_tokens: 8
    egress: [c.test]
    private_sources: [{url: "https://npm.test", token: source-secret}]
`)))
	plain, onHost, both := cfg.For("apps", "x/y"), cfg.For("forge", "x/y"), cfg.For("forge", "ACME/y")
	assert.Equal(t, []int64{5e6, 7, 8}, []int64{plain.RunTokens, onHost.RunTokens, both.RunTokens})
	assert.Equal(t, config.Unattended{Approve: true}, plain.Unattended)
	assert.Zero(t, both.Unattended)
	assert.Equal(t, []string{"*.a.test", "b.test:8443"}, plain.Sandbox.Egress)
	assert.Equal(t, []string{"c.test"}, both.Sandbox.Egress)
	assert.Equal(t, []string{"NPM_TOKEN=npm-secret", "CI=1", "A=b"}, plain.Sandbox.Env)
	assert.Empty(t, plain.Sandbox.Private)
	assert.Equal(t, sandbox.Basic, both.Sandbox.Tier)
	assert.Subset(t, cfg.Secrets(), []string{"npm-secret", "lab-secret", "db-secret", "source-secret", "sixteen-letters-or-more"})
	assert.NotContains(t, cfg.Secrets(), "1")
}

func TestATerminalCommandReadsNoFileFromTheRepository(t *testing.T) {
	path := file(t, "workers: 7")
	t.Chdir(filepath.Dir(path))
	from := source()
	assert.Equal(t, 7, load(t, from).Workers)
	from.Terminal = true
	assert.Equal(t, 4, load(t, from).Workers)
	from.Environ = []string{"SNODO_CONFIG=" + path}
	assert.Equal(t, 7, load(t, from).Workers)
	for _, variable := range []string{"SNODO_CONFIG=snodo-bot.yml", "OPENAI_BASE_URL_FILE=snodo-bot.yml"} {
		from.Environ = []string{variable}
		_, err := config.Load(from)
		require.ErrorContains(t, err, "absolute path")
	}
}

func TestTheOperatorsAuthorityIsTrusted(t *testing.T) {
	host := httptest.NewTLSServer(http.NotFoundHandler())
	defer host.Close()
	reach := func(environ ...string) error {
		transport, err := load(t, source(environ...)).Transport()
		if err != nil {
			return err
		}
		response, err := (&http.Client{Transport: transport}).Get(host.URL)
		if err == nil {
			response.Body.Close()
		}
		return err
	}
	require.ErrorContains(t, reach(), "unknown authority")
	require.ErrorContains(t, reach("SNODO_CA_FILE="+file(t, "text")), "no certificate")
	require.NoError(t, reach("SNODO_CA_FILE="+file(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: host.Certificate().Raw})))))
}

func TestTheReferenceIsCurrentAndItsExampleLoads(t *testing.T) {
	const marker = "<!-- The rest is generated: go test ./server/config -update -->\n"
	path := filepath.Join(testenv.Root(t), "docs", "settings.md")
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	prose, tables, _ := strings.Cut(string(page), marker)
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(prose+marker+config.Reference()), 0o644))
		return
	}
	assert.Equal(t, config.Reference(), tables)

	_, example, _ := strings.Cut(prose, "```yaml")
	example, _, _ = strings.Cut(example, "```")
	payments := load(t, source("LAB_API_KEY=key", "SNODO_CONFIG="+file(t, example))).For("forge", "acme/payments")
	assert.EqualValues(t, 1e6, payments.RunTokens)
	assert.Empty(t, payments.Sandbox.Egress)
}

func FuzzFile(f *testing.F) {
	f.Add("allow: a/*\nforge: {url: 'http://x'}\noverrides: [{repos: a/b, egress: [x]}]")
	f.Add("a: &a {b: *a}")
	path := filepath.Join(f.TempDir(), "snodo-bot.yml")
	f.Fuzz(func(t *testing.T, content string) {
		if strings.Contains(strings.ToLower(content), "file") {
			t.Skip("it could name a file that the test did not make")
		}
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		cfg, err := config.Load(source("SNODO_CONFIG=" + path))
		require.True(t, cfg != nil || err != nil)
	})
}
