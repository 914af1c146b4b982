package secrets

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// rule has the shape of a rule in gitleaks' configuration. The secret is its
// first group that matched, unless SecretGroup names another.
type rule struct {
	ID, Regex, Path string
	Keywords        []string
	SecretGroup     int
	Entropy         float64
	Allowlists      []*allowlist

	regex, path pattern
	// multiline is set when a match can run on past the line after its keyword's.
	multiline bool
}

// allowlist excuses a match by its file or its text; under "AND", by both.
type allowlist struct {
	Condition, RegexTarget    string
	Paths, Regexes, Stopwords []string

	paths, regexes pattern
}

// pattern is compiled at first use.
type pattern struct {
	once     sync.Once
	compiled *regexp.Regexp
}

func (p *pattern) of(alternatives ...string) *regexp.Regexp {
	p.once.Do(func() { p.compiled = regexp.MustCompile("(?:" + strings.Join(alternatives, ")|(?:") + ")") })
	return p.compiled
}

// ruleSet finds every rule's keywords in one pass over a text.
type ruleSet struct {
	byStart [1 << 10][]keyword
}

type keyword struct {
	text string
	rule *rule
}

// bucket hashes two bytes, and gives both cases of a letter the same value.
func bucket(text string) int { return int(text[0]&31)<<5 | int(text[1]&31) }

func newRuleSet(rules []*rule) *ruleSet {
	set := &ruleSet{}
	for _, r := range rules {
		r.multiline = slices.ContainsFunc([]string{`(?s`, `[\s\S`, `[\r\n]`}, func(s string) bool { return strings.Contains(r.Regex, s) })
		for _, text := range r.Keywords {
			set.byStart[bucket(text)] = append(set.byStart[bucket(text)], keyword{text, r})
		}
	}
	return set
}

type span struct{ start, end int }

// scan runs each rule only on the lines that hold its keyword and the line after.
func (s *ruleSet) scan(path, text string) (hits []Hit) {
	windows := map[*rule][]span{}
	for start := 0; start < len(text); {
		end := lineEnd(text, start)
		window := span{start, lineEnd(text, end)}
		for i := start; i+1 < end; i++ {
			for _, k := range s.byStart[bucket(text[i:])] {
				if i+len(k.text) <= end && strings.EqualFold(text[i:i+len(k.text)], k.text) {
					windows[k.rule] = extend(windows[k.rule], window)
				}
			}
		}
		start = end
	}
	for r, spans := range windows {
		if r.Path != "" && !r.path.of(r.Path).MatchString(path) {
			continue
		}
		if r.multiline {
			spans = []span{{0, len(text)}}
		}
		for _, window := range spans {
			hits = append(hits, r.find(path, text[window.start:window.end], window.start)...)
		}
	}
	slices.SortFunc(hits, func(a, b Hit) int { return cmp.Or(a.Start-b.Start, strings.Compare(a.Rule, b.Rule)) })
	return hits
}

func lineEnd(text string, from int) int {
	if i := strings.IndexByte(text[from:], '\n'); i >= 0 {
		return from + i + 1
	}
	return len(text)
}

// extend adds a span that starts no earlier than the last, joining the two if they touch.
func extend(spans []span, next span) []span {
	if last := len(spans) - 1; last >= 0 && next.start <= spans[last].end {
		spans[last].end = max(spans[last].end, next.end)
		return spans
	}
	return append(spans, next)
}

// anyName opens many of gitleaks' rules. It only widens a match to the start of
// the variable's name, yet takes most of the time, so find does that itself.
const anyName = `[\w.-]{0,50}?`

func (r *rule) find(path, text string, offset int) (hits []Hit) {
	expression, widen := strings.CutPrefix(r.Regex, "(?i)"+anyName)
	if widen {
		expression = "(?i)" + expression
	}
	for _, match := range r.regex.of(expression).FindAllStringSubmatchIndex(text, -1) {
		if from := max(match[0]-50, 0); widen {
			match[0] = from + len(strings.TrimRightFunc(text[from:match[0]], inName))
		}
		start, end := match[0], match[1]
		for group := max(r.SecretGroup, 1); 2*group < len(match); group++ {
			if match[2*group] < match[2*group+1] {
				start, end = match[2*group], match[2*group+1]
				break
			}
		}
		secret := text[start:end]
		excused := func(a *allowlist) bool { return a.excuses(path, secret, text, span{match[0], match[1]}) }
		if (r.Entropy == 0 || entropy(secret) > r.Entropy) && !slices.ContainsFunc(r.Allowlists, excused) {
			hits = append(hits, Hit{r.ID, offset + start, offset + end})
		}
	}
	return hits
}

func inName(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_.-", r)
}

func (a *allowlist) excuses(path, secret, text string, match span) bool {
	target := secret
	switch a.RegexTarget {
	case "match":
		target = text[match.start:match.end]
	case "line":
		// Bounded, or a minified file would be read once for every match in it.
		const reach = 200
		from, to := max(match.start-reach, 0), min(match.end+reach, len(text))
		target = text[from+strings.LastIndexByte(text[from:match.start], '\n')+1 : lineEnd(text[:to], match.end-1)]
	}
	lower := strings.ToLower(secret)
	byPath := len(a.Paths) > 0 && path != "" && a.paths.of(a.Paths...).MatchString(path)
	byText := len(a.Regexes) > 0 && a.regexes.of(a.Regexes...).MatchString(target) ||
		slices.ContainsFunc(a.Stopwords, func(word string) bool { return strings.Contains(lower, word) })
	if a.Condition == "AND" {
		return byPath && byText
	}
	return byPath || byText
}

// entropy is Shannon's, in bits for each byte.
func entropy(text string) (bits float64) {
	var counts [256]int
	for i := range len(text) {
		counts[text[i]]++
	}
	for _, n := range counts {
		if share := float64(n) / float64(len(text)); n > 0 {
			bits -= share * math.Log2(share)
		}
	}
	return bits
}
