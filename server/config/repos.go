package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/snodo-bot/snodo-bot/engine/sandbox"
	"github.com/snodo-bot/snodo-bot/extensions/llm"
)

// RepoSettings are the settings that can differ between repositories.
type RepoSettings struct {
	Models                     llm.Choice
	RunTokens, RepoDailyTokens int64
	RunTimeout                 time.Duration
	Unattended                 Unattended
	Sandbox                    sandbox.Policy
}

// Unattended is what the bot may do with no person's command.
type Unattended struct{ Approve, Merge bool }

func unattended(s string) (Unattended, error) {
	grants, err := list(oneOf("approve", "merge", "none"))(s)
	return Unattended{Approve: slices.Contains(grants, "approve"), Merge: slices.Contains(grants, "merge")}, err
}

// override is a set of RepoSettings for some repositories.
type override struct {
	host   string
	repos  globs
	values layer
}

// Serves reports whether SNODO_ALLOW names the repository.
func (c *Config) Serves(path string) bool { return c.allow.match(path) }

// For returns one repository's settings. Of the overrides that match, later ones win.
func (c *Config) For(host, path string) RepoSettings {
	repo := c.defaults
	for _, o := range c.overrides {
		if (o.host == "" || o.host == host) && (o.repos == nil || o.repos.match(path)) {
			repo = c.with(repo, o)
		}
	}
	return repo
}

func (c *Config) with(repo RepoSettings, o override) RepoSettings {
	for _, s := range c.repoSettings(&repo) {
		if v := o.values[s.name]; v.text != "" {
			_ = s.set(v.text) // Load has reported any error.
		}
	}
	return repo
}

func (l *loader) readOverrides(c *Config, source value, kinds []HostKind) {
	entries, err := structured[[]yaml.Node](cmp.Or(source.text, "[]"))
	if err != nil {
		l.problem("%s: expected a list, each item with `host` or `repos` and the settings for them", source.where)
	}
	hosts := make([]string, len(kinds))
	for i, kind := range kinds {
		hosts[i] = kind.Name
	}
	for i, entry := range entries {
		o, trial := override{values: layer{}}, c.defaults
		where := fmt.Sprintf("%s, item %d", source.where, i+1)
		known := append(c.repoSettings(&trial),
			setting{name: "host", set: into(&o.host, oneOf(hosts...))}, setting{name: "repos", set: into(&o.repos, parseGlobs)})
		l.readMapping(o.values, &entry, "", known, func(*yaml.Node) string { return where })
		inner := &loader{layers: []layer{o.values}, terminal: l.terminal}
		for _, s := range known {
			if o.values[s.name] = inner.lookup(s.name); o.values[s.name].text != "" {
				inner.apply(s, o.values[s.name])
			}
		}
		if o.values["host"].text == "" && o.repos == nil {
			l.problem("%s needs `host` or `repos`", where)
		}
		l.problems, l.files = append(l.problems, inner.problems...), append(l.files, inner.files...)
		c.overrides, c.secrets = append(c.overrides, o), append(c.secrets, trial.secrets()...)
	}
}

// secrets are the credentials among the settings.
func (r RepoSettings) secrets() (secrets []string) {
	for _, source := range r.Sandbox.Private {
		secrets = append(secrets, source.Token)
	}
	for _, variable := range r.Sandbox.Env {
		name, value, _ := strings.Cut(variable, "=")
		if slices.ContainsFunc([]string{"TOKEN", "KEY", "SECRET", "PASSWORD"}, func(hint string) bool { return strings.Contains(strings.ToUpper(name), hint) }) {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

// globs match repository paths in any letter case. A star crosses subgroups.
type globs []*regexp.Regexp

func (g globs) match(path string) bool {
	return slices.ContainsFunc(g, func(glob *regexp.Regexp) bool { return glob.MatchString(path) })
}

func parseGlobs(s string) (globs, error) {
	return list(func(glob string) (*regexp.Regexp, error) {
		if strings.ContainsAny(glob, ": ") || !strings.ContainsAny(glob, "/*") {
			return nil, fmt.Errorf("expected owner/repo or owner/*, with commas between them, not %q", glob)
		}
		return regexp.Compile(`(?i)^` + strings.NewReplacer(`\*`, `.*`, `\?`, `.`).Replace(regexp.QuoteMeta(glob)) + `$`)
	})(s)
}
