package deploy_test

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/providers/github"
)

func TestManifestIsTheOneThatSetupSends(t *testing.T) {
	sent, err := json.Marshal(github.Manifest("snodo-bot", "https://snodo.example.com"))
	require.NoError(t, err)
	assert.JSONEq(t, string(sent), read(t, "deploy/github-app-manifest.json"))
}

func TestCompose(t *testing.T) {
	type project struct {
		Services map[string]struct {
			Privileged  bool
			CapAdd      []string `yaml:"cap_add"`
			SecurityOpt []string `yaml:"security_opt"`
			Environment map[string]string
		}
	}
	alone := []string{"--env-file", write(t, "env", ""), "-f", "deploy/compose.yml"}
	both := slices.Concat(alone, []string{"-f", "deploy/compose.postgres.yml", "config"})
	assertRefused(t, command(t, "docker-compose", both...), "openssl rand")

	t.Setenv("POSTGRES_PASSWORD", "c0ffee")
	t.Setenv("SNODO_SECRET_KEY", "decade")
	single := parse[project](t, run(t, "docker-compose", append(alone, "config")...))
	shared := parse[project](t, run(t, "docker-compose", both...))
	for _, p := range []project{single, shared} {
		bot := p.Services["snodo-bot"]
		assert.Subset(t, bot.SecurityOpt, []string{"seccomp=unconfined", "apparmor=unconfined", "systempaths=unconfined"})
		assert.False(t, bot.Privileged)
		assert.Empty(t, bot.CapAdd)
	}
	assert.Contains(t, shared.Services["snodo-bot"].Environment["SNODO_DATABASE_URL"], "snodo:c0ffee@postgres/")
	assert.Equal(t, "c0ffee", shared.Services["postgres"].Environment["POSTGRES_PASSWORD"])
}

func TestHelm(t *testing.T) {
	const chart, image = "deploy/helm", "--set=image=registry.example.com/snodo-bot:1"
	assertRefused(t, command(t, "helm", "template", chart), "set image")
	assertRefused(t, command(t, "helm", "template", chart, image, "--set=replicas=2"), "SNODO_DATABASE_URL")
	assertRefused(t, command(t, "helm", "template", chart, image, "--kube-version=1.32.0"), "kubeVersion")

	for name, values := range map[string]string{
		"defaults": "",
		"everything": `{replicas: 2, secret: keys, storage: {className: fast}, imagePullSecrets: [{name: pull}], nodeSelector: {pool: bots},
			settings: {allow: [acme/*], run_tokens: 5000000, overrides: [{repos: acme/docs, unattended: merge}]}}`,
	} {
		t.Run(name, func(t *testing.T) {
			file := "--values=" + write(t, "values.yml", values)
			run(t, "helm", "lint", "--strict", chart, image, file)
			rendered := run(t, "helm", "template", chart, image, file)
			assert.NotContains(t, rendered, "privileged")
			for _, needed := range []string{"hostUsers: false", "procMount: Unmasked", "seccompProfile: { type: Unconfined }"} {
				assert.Contains(t, rendered, needed)
			}

			configMap := parse[struct{ Data map[string]string }](t, run(t, "helm", "template", chart, image, file, "-s", "templates/configmap.yaml"))
			server := rig.NewServer(t)
			server.Env = append(server.Env, "SNODO_CONFIG="+write(t, "snodo-bot.yml", configMap.Data["snodo-bot.yml"]))
			server.Start()
			for _, probe := range regexp.MustCompile(`httpGet: { path: (\S+),`).FindAllStringSubmatch(rendered, -1) {
				status, _ := server.Get(probe[1])
				assert.Equal(t, http.StatusOK, status, probe[1])
			}
		})
	}
}

func TestSystemdUnit(t *testing.T) {
	unit := strings.Replace(read(t, "deploy/snodo-bot.service"), "/usr/local/bin/snodo-bot", rig.Binary(t), 1)
	path := write(t, "snodo-bot.service", unit)
	run(t, "chmod", "644", path)
	said, err := command(t, "systemd-analyze", "verify", path).CombinedOutput()
	require.NoError(t, err, "%s", said)
	assert.NotContains(t, string(said), "snodo-bot.service", "a wrong key or value is only a warning")
}

func TestAlerts(t *testing.T) {
	// A metric with labels is not served until it has a value, so the names come from the source.
	names := regexp.MustCompile(`snodo_\w+`).FindAllString(read(t, "deploy/alerts.yml"), -1)
	require.NotEmpty(t, names)
	for _, name := range names {
		assert.Contains(t, read(t, "server/metrics.go"), `"`+name+`"`)
	}
	run(t, "promtool", "test", "rules", "e2e/deploy/testdata/alerts_test.yml")
}
