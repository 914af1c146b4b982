package web

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/server/store"
)

// A repository's page counts its latest runs, which bounds its cost and keeps
// it about the protocol as it is now.
const (
	maxCounted   = 1000
	weeksCounted = 12
	week         = 7 * 24 * time.Hour
)

type statistics struct {
	Runs  int64
	Since time.Time
	Total work
	Weeks []work
	// Validators has those that object most often first.
	Validators []*validatorCount
}

// work is what the coder cost and produced in some time.
type work struct {
	From                   time.Time
	Opened, Merged, Tokens int64
}

// PerMerge charges the runs that came to nothing to the changes that were merged.
func (w work) PerMerge() int64 {
	if w.Merged == 0 {
		return 0
	}
	return w.Tokens / w.Merged
}

// validatorCount counts runs.
type validatorCount struct {
	Name                         string
	Judged, Objected, Overridden int64
}

// count takes runs newest first.
func count(runs []store.Tally, now time.Time) statistics {
	// Go's zero time is a Monday, so weeks start on one.
	start := now.UTC().Truncate(week).Add(-(weeksCounted - 1) * week)
	s := statistics{Weeks: make([]work, weeksCounted)}
	for i := range s.Weeks {
		s.Weeks[i].From = start.Add(time.Duration(i) * week)
	}
	validators := map[string]*validatorCount{}
	lineages, changes := map[string]bool{}, map[string]bool{}
	for _, run := range runs {
		if run.Outcome == "" || run.Created.Before(start) {
			continue
		}
		var added work
		coded := run.Kind == string(engine.Implementation)
		if coded && run.Opened && isNew(changes, run.Change) {
			if added.Opened = 1; run.Merged {
				added.Merged = 1
			}
		}
		if isNew(lineages, run.Kind+"/"+cmp.Or(run.Lineage, run.ID)) {
			s.Runs++
			countVerdicts(validators, run)
			if coded {
				added.Tokens = run.Tokens
			}
		}
		s.Since = run.Created
		for _, sum := range []*work{&s.Total, &s.Weeks[min(run.Created.Sub(start)/week, weeksCounted-1)]} {
			sum.Opened, sum.Merged, sum.Tokens = sum.Opened+added.Opened, sum.Merged+added.Merged, sum.Tokens+added.Tokens
		}
	}
	s.Validators = slices.SortedFunc(maps.Values(validators), func(a, b *validatorCount) int {
		return cmp.Or(cmp.Compare(b.Objected*a.Judged, a.Objected*b.Judged), cmp.Compare(a.Name, b.Name))
	})
	return s
}

func isNew(seen map[string]bool, key string) bool {
	was := seen[key]
	seen[key] = true
	return !was
}

func countVerdicts(validators map[string]*validatorCount, run store.Tally) {
	for _, name := range run.Judged {
		validators[name] = cmp.Or(validators[name], &validatorCount{Name: name})
		validators[name].Judged++
	}
	for _, name := range run.Objected {
		validators[name].Objected++
	}
	for _, name := range run.Overridden {
		validators[name].Overridden++
	}
}

// Peak is the height of the plots' tallest bars.
func (s statistics) Peak() (peak struct{ Opened, PerMerge int64 }) {
	for _, w := range s.Weeks {
		peak.Opened, peak.PerMerge = max(peak.Opened, w.Opened), max(peak.PerMerge, w.PerMerge())
	}
	return peak
}
