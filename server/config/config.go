// Package config reads the operator's settings from the environment, from
// snodo-bot.yml, and from what the setup page saved.
package config

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/snodo-bot/snodo-bot/engine/sandbox"
	"github.com/snodo-bot/snodo-bot/extensions/coders"
	"github.com/snodo-bot/snodo-bot/extensions/llm"
)

// Config is all the settings; docs/settings.md says what each means. It does
// not change once loaded.
type Config struct {
	Listen, PublicURL, DataDir string
	DatabaseURL, SecretKey     string
	AdminToken                 string
	Workers                    int
	LogLevel                   zerolog.Level
	CAFile, PluginDir          string
	DefaultProtocol            string
	CommitSigningKey           string
	DailyTokens                int64
	DiskGB, RetentionDays      int
	Endpoints                  []llm.Endpoint
	Coders                     []coders.Command
	// Hosts are those that are configured.
	Hosts []Host
	// Warnings are likely mistakes that stop nothing.
	Warnings []string

	allow     globs
	defaults  RepoSettings
	overrides []override
	known     []setting
	// values is the environment, with every setting's text from whichever source gave it.
	values  map[string]string
	secrets []string
}

// Load reads the settings, and reports every problem at once. If all that is
// wrong is that settings are missing, it returns the Config beside the error,
// so that a server can open its store and look for them there.
func Load(source Source) (*Config, error) {
	c := &Config{values: map[string]string{}}
	environment, saved := layer{}, layer{}
	for _, variable := range source.Environ {
		name, text, _ := strings.Cut(variable, "=")
		environment[name], c.values[name] = value{clean(text), name}, text
	}
	hosts := make([]Host, len(source.Hosts))
	for i, kind := range source.Hosts {
		hosts[i].Kind = kind
	}
	for _, group := range c.groups(hosts) {
		c.known = append(c.known, group.settings...)
	}
	for name, text := range source.Saved {
		if c.CanSave(name) {
			saved[name] = value{clean(text), "the saved " + name}
		}
	}
	l := &loader{terminal: source.Terminal}
	l.layers = []layer{environment, l.readFile(environment["SNODO_CONFIG"], c.known), saved}
	var overrides value
	for _, s := range c.known {
		v := l.lookup(s.name)
		if v.text = cmp.Or(v.text, s.fallback); v.text != "" {
			l.apply(s, v)
		}
		if c.values[s.name] = v.text; s.secret {
			c.secrets = append(c.secrets, v.text)
		} else if s.name == overridesName {
			overrides = v
		}
	}
	l.readOverrides(c, overrides, source.Hosts)
	c.finish(l, source)

	invalid := len(l.problems) > 0
	if !source.Terminal {
		c.checkComplete(l, hosts)
	}
	if invalid {
		c = nil
	}
	return c, errors.Join(l.problems...)
}

func (l *loader) apply(s setting, v value) {
	if err := s.set(v.text); err != nil {
		l.problem("%s: %w", v.where, err)
	}
}

// finish works out what follows from several settings.
func (c *Config) finish(l *loader, source Source) {
	for i, endpoint := range c.Endpoints {
		if endpoint.Key == "" && endpoint.KeyEnv != "" {
			c.Endpoints[i].Key = l.lookup(endpoint.KeyEnv).text
		}
		c.secrets = append(c.secrets, c.Endpoints[i].Key)
	}
	if database, err := url.Parse(c.DatabaseURL); err == nil {
		password, _ := database.User.Password()
		c.secrets = append(c.secrets, password)
	}
	c.secrets = slices.DeleteFunc(append(c.secrets, c.defaults.secrets()...), func(s string) bool { return s == "" })

	policy := &c.defaults.Sandbox
	policy.Hidden = append([]string{c.DataDir}, l.files...)
	if policy.Tier != sandbox.Basic || source.Tier == sandbox.None {
		policy.Tier = source.Tier
	}
	for _, name := range slices.Sorted(maps.Keys(l.layers[0])) {
		if key := fileKey(name); strings.HasPrefix(name, prefix) && variable(key, c.known) == "" {
			if near, edits := nearest(key, c.known); edits <= 2 {
				c.Warnings = append(c.Warnings, name+" is not a setting: did you mean "+near+"?")
			}
		}
	}
}

// checkComplete finds the settings that others call for.
func (c *Config) checkComplete(l *loader, hosts []Host) {
	for _, host := range hosts {
		if configured, missing := host.missing(c.values); len(missing) > 0 {
			l.problem("%s is configured by half: also set %s", host.Kind.Name, strings.Join(missing, ", "))
		} else if configured {
			c.Hosts = append(c.Hosts, host)
		}
	}
	if c.DatabaseURL != "" && c.SecretKey == "" {
		l.problem("SNODO_DATABASE_URL needs SNODO_SECRET_KEY, the same on every node")
	}
	if len(c.Hosts) > 0 && len(c.allow) == 0 {
		c.Warnings = append(c.Warnings, "no repository is served until SNODO_ALLOW names some")
	}
	choices := []llm.Choice{c.defaults.Models}
	for _, o := range c.overrides {
		choices = append(choices, c.with(c.defaults, o).Models)
	}
	vendors, checked := llm.New(c.Getenv, c.Endpoints), map[string]bool{"": true}
	for _, choice := range choices {
		for _, model := range append([]string{choice.Default, choice.Judging, choice.Coding}, choice.Fallback...) {
			if err := vendors.Check(model); err != nil && !checked[model] {
				l.problem("model %s: %w", model, err)
			}
			checked[model] = true
		}
	}
}

// Getenv returns a setting's text from whichever source gave it, or else the
// environment's variable.
func (c *Config) Getenv(name string) string { return c.values[name] }

// Secrets returns every credential among the settings, for the redactor.
func (c *Config) Secrets() []string { return c.secrets }

// CanSave reports whether the name is a setting that can change while the server runs.
func (c *Config) CanSave(name string) bool {
	return slices.ContainsFunc(c.known, func(s setting) bool { return s.name == name && !s.atStart })
}
