package protocol_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/protocol"
)

func TestThresholds(t *testing.T) {
	for policy, needed := range map[protocol.Policy][]int{
		protocol.Unanimous: {1, 2, 3, 4, 5, 6, 7, 8, 9, 10},
		protocol.Majority:  {1, 2, 2, 3, 3, 4, 4, 5, 5, 6},
		protocol.Quorum:    {1, 2, 3, 3, 4, 5, 5, 6, 7, 7},
		protocol.Any:       {1, 1, 1, 1, 1, 1, 1, 1, 1, 1},
	} {
		assert.Equal(t, protocol.Halt, policy.Decide(nil, nil).Action)
		for n := 1; n <= len(needed); n++ {
			for passes := 0; passes <= n; passes++ {
				results := slices.Concat(
					slices.Repeat([]protocol.Result{{Severity: protocol.Pass}}, passes),
					slices.Repeat([]protocol.Result{{Severity: protocol.Warn}}, n-passes),
				)
				want := protocol.Escalate
				if passes == n {
					want = protocol.Proceed
				} else if passes >= needed[n-1] {
					want = protocol.Log
				}
				assert.Equal(t, want, policy.Decide(results, nil).Action, "%s, %d of %d", policy, passes, n)
			}
		}
	}
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func TestNothingOutvotesAnErrorOrABlocker(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	seen := map[protocol.Action]bool{}
	for range 20_000 {
		var results []protocol.Result
		var signed []string
		mustHalt := false
		for i := range 1 + random.IntN(6) {
			v := protocol.Validator{
				ID:              strconv.Itoa(i),
				SeverityCap:     pick(random, "", protocol.Pass, protocol.Warn, protocol.Blocker),
				CheckToolAccess: random.IntN(2) == 0,
			}
			result := protocol.Result{
				ValidatorID: v.ID,
				Severity:    pick(random, protocol.Pass, protocol.Pass, protocol.Warn, protocol.Blocker),
				Error:       random.IntN(12) == 0,
			}
			if random.IntN(12) == 0 {
				result.ToolAccessMissing = &protocol.MissingAccess{Criterion: "c", Capability: "network"}
			}
			uncapped := v.SeverityCap == "" || v.SeverityCap == protocol.Blocker
			stops := result.Error || v.CheckToolAccess && result.ToolAccessMissing != nil || uncapped && result.Severity == protocol.Blocker
			mustHalt = mustHalt || stops

			adjusted := v.Adjust(result)
			require.Equal(t, adjusted, v.Adjust(adjusted), "adjusting twice changes nothing")
			if !stops && adjusted.Severity != result.Severity {
				require.Equal(t, result.Severity, adjusted.OriginalSeverity)
			}
			if results = append(results, adjusted); random.IntN(2) == 0 {
				signed = append(signed, v.ID)
			}
		}
		policy := pick(random, protocol.Unanimous, protocol.Majority, protocol.Quorum, protocol.Any)
		decision := policy.Decide(results, signed)
		require.Equal(t, mustHalt, decision.Action == protocol.Halt, "%s %+v %v", policy, results, signed)
		require.Equal(t, len(results), decision.Passes+decision.Warnings+decision.Blockers)
		seen[decision.Action] = true
	}
	assert.Len(t, seen, 4)
}

func TestASignatureCoversOnlyItsValidator(t *testing.T) {
	results := []protocol.Result{{ValidatorID: "a", Severity: protocol.Warn}, {ValidatorID: "b", Severity: protocol.Warn}}
	assert.Equal(t, protocol.Escalate, protocol.Unanimous.Decide(results, []string{"a"}).Action)
	assert.Equal(t, protocol.Proceed, protocol.Unanimous.Decide(results, []string{"a", "b"}).Action)
}

func TestNoCapLowersAnUnknownSeverity(t *testing.T) {
	for _, limit := range []protocol.Severity{"", protocol.Pass, protocol.Warn, protocol.Blocker} {
		v := protocol.Validator{SeverityCap: limit}
		adjusted := v.Adjust(protocol.Result{Severity: "fine"})
		assert.Equal(t, protocol.Halt, protocol.Any.Decide([]protocol.Result{adjusted}, nil).Action, limit)
	}
}
