package predicates

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/secrets"
)

// noSecrets fails a change that adds a credential. It names the place and the
// rule, and never the secret.
type noSecrets struct{ scanner *secrets.Scanner }

// scan returns the hits in a file's text, in order.
type scan func(path, text string) []secrets.Hit

func (p noSecrets) Evaluate(ctx context.Context, q extensions.Question) (extensions.Answer, error) {
	find, err := p.rules(q)
	if err != nil {
		return extensions.Answer{}, err
	}
	var found []string
	for _, file := range q.Change {
		if err := ctx.Err(); err != nil {
			return extensions.Answer{}, err
		}
		text, numbers, err := addedText(file, q.Workspace)
		if err != nil {
			return extensions.Answer{}, fmt.Errorf("cannot scan %s for secrets: %w", file.Path, err)
		}
		index, counted, reported := 0, 0, -1
		for _, hit := range find(file.Path, text) {
			index, counted = index+strings.Count(text[counted:hit.Start], "\n"), hit.Start
			if index != reported && index < len(numbers) {
				found, reported = append(found, fmt.Sprintf("%s:%d (%s)", file.Path, numbers[index], hit.Rule)), index
			}
		}
	}
	return answer(found, "The change adds no secret.", "The change adds what looks like a secret"), nil
}

// rules returns the constraint's own patterns, or else the scanner's.
func (p noSecrets) rules(q extensions.Question) (scan, error) {
	var params struct{ Patterns map[string]string }
	if err := readParams(q, &params, "patterns must map names to regular expressions"); err != nil || len(params.Patterns) == 0 {
		return p.scanner.Scan, err
	}
	compiled := map[string]*regexp.Regexp{}
	for name, pattern := range params.Patterns {
		var err error
		if compiled[name], err = regexp.Compile(pattern); err != nil {
			return nil, fmt.Errorf("the pattern %q is not an RE2 regular expression: %w", name, err)
		}
	}
	names := slices.Sorted(maps.Keys(compiled))
	return func(_, text string) (hits []secrets.Hit) {
		start := 0
		for line := range strings.Lines(text) {
			if i := slices.IndexFunc(names, func(name string) bool { return compiled[name].MatchString(strings.TrimSuffix(line, "\n")) }); i >= 0 {
				hits = append(hits, secrets.Hit{Rule: names[i], Start: start})
			}
			start += len(line)
		}
		return hits
	}, nil
}
