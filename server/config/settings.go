package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/snodo-bot/snodo-bot/engine/sandbox"
	"github.com/snodo-bot/snodo-bot/extensions/coders"
	"github.com/snodo-bot/snodo-bot/extensions/llm"
	"github.com/snodo-bot/snodo-bot/protocol"
)

const overridesName = "SNODO_OVERRIDES"

// setting is one row of the reference, and the way to read it.
type setting struct {
	name, fallback, help string
	set                  func(text string) error
	// secret values are kept out of logs, and atStart ones need a restart.
	secret, atStart bool
}

type group struct {
	title    string
	settings []setting
}

func (c *Config) groups(hosts []Host) []group {
	groups := []group{
		{"Read once, at start", c.startSettings()}, {"The whole server", c.serverSettings()},
		{"Each repository", c.repoSettings(&c.defaults)}, {"Model vendors", vendorSettings()},
	}
	for i := range hosts {
		groups = append(groups, group{"Each code host", hosts[i].settings()})
	}
	return groups
}

func (c *Config) startSettings() []setting {
	settings := []setting{
		{name: "SNODO_LISTEN", fallback: ":8080", set: into(&c.Listen, address), help: "The address to serve on."},
		{name: "SNODO_DATA_DIR", fallback: "snodo-data", set: into(&c.DataDir, filepath.Abs), help: "The folder for state, mirrors and caches. One process uses it."},
		{name: "SNODO_WORKERS", fallback: "4", set: into(&c.Workers, upTo(1000)), help: "How many runs this node executes at once."},
		{name: "SNODO_DATABASE_URL", set: into(&c.DatabaseURL, databaseURL), help: "`postgres://…`, for several nodes. Unset means SQLite in the data folder."},
		{name: "SNODO_SECRET_KEY", secret: true, set: into(&c.SecretKey, longSecret), help: "Encrypts stored secrets. PostgreSQL needs it. Unset means a generated key in the data folder."},
		{name: "SNODO_LOG_LEVEL", fallback: "info", set: into(&c.LogLevel, logLevel), help: "`debug`, `info`, `warn` or `error`."},
		{name: "SNODO_CA_FILE", set: into(&c.CAFile, existingPath), help: "A PEM file of further certificate authorities, for hosts and models."},
		{name: "SNODO_PLUGIN_DIR", set: into(&c.PluginDir, existingPath), help: "The folder of plugins."},
		{name: "SNODO_CODERS", set: into(&c.Coders, structured[[]coders.Command]), help: "Agent programs to offer as coders: a list with `name`, `args`, `env`, `vendors` and `readable`."},
		{name: "SNODO_SANDBOX_TIER", fallback: "full", set: into(&c.defaults.Sandbox.Tier, oneOf(sandbox.Full, sandbox.Basic)), help: "The strongest sandbox to use: `full` or `basic`."},
	}
	for i := range settings {
		settings[i].atStart = true
	}
	return settings
}

func (c *Config) serverSettings() []setting {
	return []setting{
		{name: "SNODO_ALLOW", set: into(&c.allow, parseGlobs), help: "The repositories to serve, as `owner/repo` globs in any letter case. `*` crosses subgroups. Nothing is served without it."},
		{name: "SNODO_PUBLIC_URL", set: into(&c.PublicURL, webURL), help: "The address at which people and hosts reach the server."},
		{name: "SNODO_ADMIN_TOKEN", secret: true, set: into(&c.AdminToken, text), help: "The bearer token for the API and `/metrics`."},
		{name: "SNODO_DEFAULT_PROTOCOL", set: into(&c.DefaultProtocol, templateOrFile), help: "A template's name or a file, for repositories with no protocol."},
		{name: "SNODO_COMMIT_SIGNING_KEY", secret: true, set: into(&c.CommitSigningKey, pem), help: "An SSH private key that signs the bot's commits."},
		{name: "SNODO_DAILY_TOKENS", fallback: "200,000,000", set: into(&c.DailyTokens, number[int64]), help: "Tokens a day for all nodes together. A fifth is kept for reviews."},
		{name: "SNODO_MODEL_ENDPOINTS", set: into(&c.Endpoints, endpoints), help: "Further OpenAI-compatible servers: a list with `name`, `url`, and `key` or `key_env`. Their models are `name/model`."},
		{name: "SNODO_DISK_GB", fallback: "20", set: into(&c.DiskGB, upTo(1_000_000)), help: "Gigabytes for each node's mirrors and caches."},
		{name: "SNODO_RETENTION_DAYS", fallback: "30", set: into(&c.RetentionDays, upTo(36_500)), help: "How long transcripts and finished steps are kept."},
		{name: overridesName, set: into(new(string), text), help: "Other values for some repositories: a list with `host` or `repos` or both, and settings from the next table. Later items win."},
	}
}

func (c *Config) repoSettings(r *RepoSettings) []setting {
	return []setting{
		{name: "SNODO_MODEL", set: into(&r.Models.Default, word), help: "The model, as `anthropic/…`, `openai/…` or `gemini/…`."},
		{name: "SNODO_JUDGING_MODEL", set: into(&r.Models.Judging, word), help: "Another model for judges."},
		{name: "SNODO_CODING_MODEL", set: into(&r.Models.Coding, word), help: "Another model for coders."},
		{name: "SNODO_FALLBACK_MODELS", set: into(&r.Models.Fallback, list(word)), help: "Models to try in order when one stays unreachable."},
		{name: "SNODO_AVAILABLE_MODELS", set: into(&r.Models.Available, list(word)), help: "Globs of the further models that a protocol may name."},
		{name: "SNODO_RUN_TOKENS", fallback: "5,000,000", set: into(&r.RunTokens, number[int64]), help: "Tokens for one run, input and output together."},
		{name: "SNODO_RUN_TIMEOUT", fallback: "1h", set: into(&r.RunTimeout, duration), help: "Time for one run."},
		{name: "SNODO_REPO_DAILY_TOKENS", fallback: "50,000,000", set: into(&r.RepoDailyTokens, number[int64]), help: "Tokens a day for one repository. A fifth is kept for reviews."},
		{name: "SNODO_UNATTENDED", fallback: "none", set: into(&r.Unattended, unattended), help: "What the bot may do with no person's command: `approve`, `merge` or both."},
		{name: "SNODO_EGRESS", set: into(&r.Sandbox.Egress, list(word)), help: "Hosts that tests and coders may reach, as `name`, `name:port` or `*.domain`."},
		{name: "SNODO_SANDBOX_ENV", set: into(&r.Sandbox.Env, c.sandboxEnv), help: "Variables for the sandbox: `NAME=value`, or `NAME` for the server's own value. Repository code can read them."},
		{name: "SNODO_SANDBOX_READABLE", set: into(&r.Sandbox.Readable, list(existingPath)), help: "Folders that the sandbox may read, beyond the toolchains on `PATH`."},
		{name: "SNODO_SANDBOX_MEMORY_MB", set: into(&r.Sandbox.Limits.MemoryMB, upTo[int64](1e9)), help: "Another limit on a sandbox's memory."},
		{name: "SNODO_SANDBOX_DISK_MB", set: into(&r.Sandbox.Limits.DiskMB, upTo[int64](1e9)), help: "Another limit on a sandbox's disk."},
		{name: "SNODO_SANDBOX_PROCESSES", set: into(&r.Sandbox.Limits.Processes, number[int]), help: "Another limit on a sandbox's processes."},
		{name: "SNODO_PRIVATE_SOURCES", set: into(&r.Sandbox.Private, privateSources), help: "Registries and git hosts that need credentials: a list with `url`, `username`, and `token` or `token_file`."},
	}
}

// vendorSettings are read by name, through Getenv.
func vendorSettings() (settings []setting) {
	for _, vendor := range []struct{ name, key, url string }{
		{"anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"}, {"openai", "OPENAI_API_KEY", "OPENAI_BASE_URL"}, {"gemini", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"},
	} {
		settings = append(settings,
			setting{name: vendor.key, secret: true, set: into(new(string), text), help: "The key for `" + vendor.name + "/` models."},
			setting{name: vendor.url, set: into(new(string), webURL), help: "Another address for them."})
	}
	return append(settings, setting{name: "GOOGLE_API_KEY", secret: true, set: into(new(string), text), help: "Used if `GEMINI_API_KEY` is unset."})
}

func logLevel(s string) (zerolog.Level, error) {
	name, err := oneOf("debug", "info", "warn", "error")(s)
	level, _ := zerolog.ParseLevel(name)
	return level, err
}

func templateOrFile(s string) (string, error) {
	if slices.Contains(protocol.TemplateNames(), s) {
		return s, nil
	}
	if _, err := os.Stat(s); err != nil {
		return s, fmt.Errorf("expected a file or one of %v: %w", protocol.TemplateNames(), err)
	}
	return s, nil
}

func endpoints(s string) ([]llm.Endpoint, error) {
	all, err := structured[[]llm.Endpoint](s)
	for _, endpoint := range all {
		if _, bad := webURL(endpoint.URL); bad != nil || endpoint.Name == "" {
			err = errors.Join(err, fmt.Errorf("endpoint %q needs a name, and a url that starts with https:// or http://", endpoint.Name))
		}
	}
	return all, err
}

func privateSources(s string) ([]sandbox.PrivateSource, error) {
	all, err := structured[[]sandbox.PrivateSource](s)
	for _, source := range all {
		err = errors.Join(err, source.Validate())
	}
	return all, err
}

func (c *Config) sandboxEnv(s string) ([]string, error) {
	variables, err := list(func(item string) (string, error) {
		name, _, hasValue := strings.Cut(item, "=")
		switch {
		case name == "" || strings.Contains(name, " "):
			return "", errors.New("expected NAME or NAME=value, with commas between them")
		case hasValue:
			return item, nil
		case slices.ContainsFunc(c.known, func(s setting) bool { return s.name == name }):
			return "", fmt.Errorf("%s is the server's own setting, and is never given to repository code", name)
		case c.values[name] == "":
			return "", nil
		}
		return name + "=" + c.values[name], nil
	})(s)
	return slices.DeleteFunc(variables, func(v string) bool { return v == "" }), err
}

// Reference returns the settings' tables in Markdown.
func Reference() string {
	anyHost := HostKind{Name: "<host>", Optional: []Key{URL, Token, AppID, PrivateKey, WebhookSecret, SigningToken, ClientID, ClientSecret}}
	var page strings.Builder
	for _, group := range new(Config).groups([]Host{{Kind: anyHost}}) {
		fmt.Fprintf(&page, "\n## %s\n\n| Variable | Default | Meaning |\n|---|---|---|\n", group.title)
		for _, s := range group.settings {
			fmt.Fprintf(&page, "| `%s` | %s | %s |\n", s.name, s.fallback, s.help)
		}
	}
	return page.String()
}
