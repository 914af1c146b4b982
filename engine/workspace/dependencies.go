package workspace

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/engine/sandbox/egress"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/project"
)

// installed is what a session knows of its checkout's dependencies.
type installed struct {
	// digest is that of the recipe last prepared, and failure how that went wrong.
	digest  string
	failure extensions.Exit
	// While the manifests' stamp stays the same, they are not read again.
	manifests []string
	stamp     string
}

// catchUp prepares again, on top of the default branch's state, if the manifests
// differ from those last prepared. It returns the failure until they change.
func (s *session) catchUp(ctx context.Context) (extensions.Exit, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := &s.installed
	if last.stamp == s.stamp(last.manifests) {
		return last.failure, nil
	}
	how, err := s.env.recipe(ctx, withoutLayers{s})
	if err == nil && how.digest != last.digest {
		if last.failure = (extensions.Exit{}); how.Command != "" {
			exit, err := s.fetch(ctx, extensions.Shell(how.Command, prepareTimeout), s.narrowRules())
			if last.digest, last.stamp = "", ""; err != nil {
				return exit, err
			}
			if exit.Code != 0 {
				exit.Output = fmt.Sprintf("The command was not run: the manifests changed, and `%s` %s.\n%s", how.Command, ending(exit), exit.Output)
				last.failure = exit
			}
			how, _ = s.env.recipe(ctx, withoutLayers{s}) // It may have updated a lockfile.
		}
	}
	if err == nil {
		last.digest, last.manifests, last.stamp = how.digest, how.manifests, s.stamp(how.manifests)
	}
	return last.failure, err
}

// stamp includes the top folder, which changes when it gets a new manifest.
func (s *session) stamp(manifests []string) string {
	stamp := []byte{'.'}
	for _, name := range append([]string{"."}, manifests...) {
		if info, err := s.checkout.root.Stat(name); err == nil {
			stamp = fmt.Appendln(stamp, name, info.Size(), info.ModTime().UnixNano())
		}
	}
	return string(stamp)
}

// narrowRules are for preparing any code but the default branch's: what that
// needed, and the package manager's own registry.
func (s *session) narrowRules() egress.Rules {
	detected, _ := project.Prepare(withoutLayers{s})
	rules := egress.Rules{Named: s.spec.Policy.Egress, Public: detected.Registries}
	for _, reached := range s.state.Reached {
		if i := slices.IndexFunc(s.spec.Policy.Private, func(source egress.Source) bool { return source.URL == reached }); i >= 0 {
			rules.Private = append(rules.Private, s.spec.Policy.Private[i])
		} else {
			rules.Public = append(slices.Clip(rules.Public), reached)
		}
	}
	return rules
}

// changesDependencies recognises a package manager's command that stands alone.
// It counts as preparation, and can do nothing that a changed manifest could not.
func changesDependencies(command extensions.Command) bool {
	if len(command.Args) != 3 || command.Args[0] != "sh" {
		return false
	}
	script := strings.TrimSpace(command.Args[2])
	const (
		verbs = `(npm|pnpm|yarn|bun|uv|poetry|cargo|bundle)( -[\w=-]+( [\w@/.-]+)?)* (add|i|ci|install|remove|uninstall|update|upgrade|lock|sync|fetch)` +
			`|go get|go mod (tidy|download|vendor)|(uv |[\w./]*python3? -m |[\w./]+/)?pip3? install`
		word = `[\w@/.:=^~+,\[\]-]+|'[^'\n]*'|"[\w@/.:=^~+,\[\]<>! -]*"`
	)
	// Most commands are ruled out without compiling anything.
	return slices.ContainsFunc([]string{"npm ", "yarn ", "bun ", "uv ", "poetry ", "go ", "bundle ", "pip"}, func(name string) bool { return strings.Contains(script, name) }) &&
		regexp.MustCompile(`^(cd [\w@/.-]+ && )?(`+verbs+`)( +(`+word+`))*( 2>&1)?$`).MatchString(script)
}
