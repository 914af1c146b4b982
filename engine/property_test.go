package engine_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/enginetest"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
)

// Each seed draws a protocol and its validators' opinions, and runs it three
// times on one cache, signing everything that could be signed.
func TestNothingTurnsABlockerIntoDelivery(t *testing.T) {
	t.Parallel()
	w := enginetest.New(t, map[string]string{"fix.txt": "0"})
	delivered := 0
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 1))
		pick := func(from ...string) string { return from[random.IntN(len(from))] }
		depth := random.IntN(4)
		text := fmt.Sprintf("version: v%d\ndisagreement_policy: %s\nexecution: {max_recovery_depth: %d}\n", seed, pick("unanimous", "majority", "quorum", "any"), depth)
		text += "modes: [{mode_id: work, name: W, tools: [edit], validators: [v0, v1, v2, v3]}]\nvalidators:\n"
		caps, opinions := map[string]string{}, map[string]string{}
		for i, phase := range []string{"pre_execute", pick("pre_execute", "post_execute"), "post_execute", "post_execute"} {
			id := fmt.Sprint("v", i)
			caps[id] = pick("null", "null", "blocker", "warn", "pass")
			text += fmt.Sprintf("- {validator_id: %s, validator_type: %s, evaluation_phase: %s, severity_cap: %s, criteria: [c]}\n",
				id, []string{"judge", "judge", pick("judge", "last"), "tests"}[i], phase, caps[id])
			for content := range 4 {
				opinions[fmt.Sprint(id, content)] = pick("pass", "pass", "pass", "pass", "pass", "warn", "warn", "blocker", "blocker", "error")
			}
		}

		var judged sync.Map
		w.Judge = func(e extensions.Evaluation) (protocol.Result, error) {
			content, _ := fs.ReadFile(e.Workspace, "fix.txt")
			judged.Store(e.Validator.ID+string(content), true)
			if opinion := opinions[e.Validator.ID+string(content)]; opinion != "error" {
				return protocol.Result{Severity: protocol.Severity(opinion)}, nil
			}
			return protocol.Result{Severity: protocol.Pass}, errors.New("no answer")
		}
		w.Code = func(extensions.Assignment) (extensions.Work, error) {
			return enginetest.Write("fix.txt", pick("1", "2", "3")), nil
		}

		var signatures []engine.Signature
		for range 3 {
			job := w.Job(fmt.Sprint(seed), text)
			job.Signatures = signatures
			record := implement(t, job)
			require.LessOrEqual(t, w.Calls()["coder"], depth+1, "the loop ends")
			for _, round := range record.Rounds() {
				for _, result := range round.Results {
					signatures = append(signatures, engine.Signature{Warning: round.WarningOf(result)})
				}
			}
			if !record.Deliverable() {
				continue
			}
			delivered++
			content, err := fs.ReadFile(w.Repo.At(record.Commit, nil), "fix.txt")
			require.NoError(t, err)
			for _, v := range job.Protocol.Validators {
				subject := v.ID + string(content)
				if v.Phase == protocol.PreExecute {
					subject = v.ID + "0"
				}
				_, seen := judged.Load(subject)
				require.True(t, seen, "seed %d: %s did not judge what was delivered", seed, v.ID)
				require.NotEqual(t, "error", opinions[subject], "seed %d", seed)
				if !slices.Contains([]string{"warn", "pass"}, caps[v.ID]) {
					require.NotEqual(t, "blocker", opinions[subject], "seed %d", seed)
				}
			}
		}
	}
	require.Greater(t, delivered, 20, "too few runs got as far as delivery to show anything")
}
