package faults_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/providers/gitea/giteatest"
	"github.com/snodo-bot/snodo-bot/providers/github/githubtest"
	"github.com/snodo-bot/snodo-bot/providers/gitlab/gitlabtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

// From this many kills on, the test goes on until it has killed at every boundary.
const thorough = 200

// followsVerdicts matches the writes that the bot makes only once its judges have answered.
var followsVerdicts = regexp.MustCompile(`refs/heads|POST .*/(reviews|draft_notes)$`)

// TestSlowKills plays the story once in peace, and then under faults until it
// has had its kills. What people see must be the same each time.
func TestSlowKills(t *testing.T) {
	slow(t)
	kills, seed := setting(t, "SNODO_TEST_KILLS", 40), setting(t, "SNODO_TEST_SEED", 1)
	for name, start := range map[string]func(*testing.T) stage.Host{
		"github": func(t *testing.T) stage.Host { return githubtest.New(t) },
		"gitlab": func(t *testing.T) stage.Host { return gitlabtest.New(t) },
		"gitea": func(t *testing.T) stage.Host {
			if kills < thorough {
				t.Skip("only in the long form")
			}
			testenv.Program(t, "gitea")
			return giteatest.Start(t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host := start(t)
			k := &killer{random: rand.New(rand.NewPCG(uint64(seed), 0)), spared: map[string]bool{}, thorough: kills >= thorough}
			var want []string
			require.True(t, t.Run("peace", func(t *testing.T) { want = k.tell(t, host) }))
			for _, line := range []string{"Opened", "Merged commit", "Added commit", "This line is buggy.\ninline on", "Stopped"} {
				require.Contains(t, strings.Join(want, "\n"), line)
			}
			require.NotContains(t, strings.Join(want, "\n"), "Under review")
			t.Log("in peace:\n" + strings.Join(want, "\n"))

			k.armed = true
			for round := 1; k.kills < kills/2 || k.thorough && len(k.left()) > 0; round++ {
				require.Less(t, round, kills, "never reached %q", k.left())
				// Some boundaries depend on timing, so one is owed only while it keeps coming up.
				maps.DeleteFunc(k.spared, func(_ string, spared bool) bool { return spared })
				t.Run(fmt.Sprint(round), func(t *testing.T) { assert.Equal(t, want, k.tell(t, host)) })
			}
			t.Logf("%d kills, %d of them at random; %d of %d boundaries; slowest resumption %s",
				k.kills, k.atRandom, len(k.spared)-len(k.left()), len(k.spared), k.slowest.Round(time.Millisecond))
		})
	}
}

// killer kills a server at each boundary that it has spared so far, and at random.
type killer struct {
	armed, thorough bool
	slowest         time.Duration

	mu              sync.Mutex
	random          *rand.Rand
	spared          map[string]bool
	kills, atRandom int
	world           *world
	ledger          *ledger
	act             string
	// heard means that the act's webhook has arrived: a real host sends it when it likes.
	heard bool
	// victim is nil while the server is down.
	victim *os.Process
}

func (k *killer) left() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(k.spared)), func(name string) bool { return !k.spared[name] })
}

func (k *killer) locked(do func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	do()
}

func (k *killer) tell(t *testing.T, host stage.Host) []string {
	nextSecond() // The last story's commands are older than this server.
	w := newWorld(t, host, rig.Protocol)
	k.world, k.victim, k.ledger = w, w.Server.Process, &ledger{t: t, paid: map[string]*payment{}}
	if k.armed {
		api := func(r *http.Request) bool { return strings.Contains(r.URL.Path, "/api/") }
		w.gate.traffic.Inject(githost.Faults{Seed: k.random.Uint64(), Errors: 0.02, RateLimits: 0.005, Drops: 0.1, Only: api})
	}
	w.Play(func(call llmtest.Call) llmtest.Reply {
		k.locked(func() { k.ledger.called(call) })
		return rig.Script(call)
	})
	w.gate.set(k.guard)
	issues := story(w, k.play)
	w.gate.set(func(passage) int { return through })
	return append(picture(w, issues), fmt.Sprint(len(k.ledger.paid), " verdicts and attempts"))
}

func (k *killer) play(act string, command func()) {
	server := k.world.Server
	var moment time.Time
	k.locked(func() {
		if k.act, k.heard = act, false; k.armed && k.random.IntN(2) == 0 {
			moment = time.Now().Add(time.Duration(k.random.Int64N(int64(time.Second))))
		}
	})
	command()
	k.world.delivered()
	// Each restart has a time-out of its own.
	for down := true; down; {
		rig.Eventually(k.world.t, "the end of "+act, func() bool {
			var heard bool
			k.locked(func() { heard = k.heard })
			idle := heard && server.Idle()
			k.locked(func() {
				if heard && !idle && !moment.IsZero() && time.Now().After(moment) && k.kill("at random") {
					moment, k.atRandom = time.Time{}, k.atRandom+1
				}
				if down = k.victim == nil; idle && !down {
					k.act = ""
				}
			})
			return idle || down
		})
		if down {
			k.restart()
		}
	}
	k.locked(func() { k.ledger.moveOn("") })
}

func (k *killer) restart() {
	t, server := k.world.t, k.world.Server
	server.Kill()
	// The new process waits at the gate, so that no boundary goes by unseen.
	k.locked(func() {
		began := time.Now()
		server.Start()
		rig.Eventually(t, "the runs to resume", func() bool { return count(t, server, `SELECT COUNT(*) FROM jobs WHERE claim = 'lost'`) == 0 })
		k.victim, k.slowest = server.Process, max(k.slowest, time.Since(began))
		assert.Less(t, time.Since(began), 10*time.Second, "resumption")
	})
}

func (k *killer) guard(p passage) int {
	k.mu.Lock()
	defer k.mu.Unlock()
	if p.writes() && followsVerdicts.MatchString(p.name()) {
		k.ledger.moveOn("")
	}
	k.heard = k.heard || p.writes()
	name := k.act + ": " + p.name()
	if _, known := k.spared[name]; !known && k.act != "" && (p.toModel() || p.writes()) {
		k.spared[name] = true
	}
	switch {
	case k.act == "" || !k.armed:
	case k.spared[name] && (k.thorough || k.random.IntN(3) == 0) && k.kill(name):
		k.spared[name] = false
		return cut
	case p.toGit() && p.writes() && p.after && k.random.IntN(10) == 0:
		return cut
	case p.toGit() && !p.after && k.random.IntN(100) == 0:
		return http.StatusBadGateway
	}
	return through
}

// kill holds back the third kill in one step, which would rightly halt the run.
func (k *killer) kill(when string) bool {
	if k.victim == nil || count(k.world.t, k.world.Server, `SELECT COUNT(*) FROM jobs WHERE crashes >= 2 AND run IS NOT NULL`) > 0 {
		return false
	}
	k.world.t.Log("killed", when)
	assert.NoError(k.world.t, k.victim.Kill())
	k.victim = nil
	k.kills++
	return true
}

// ledger lets a conversation with the model begin again only until the bot has
// moved on from it. That is how a finished step looks from outside.
type ledger struct {
	t    *testing.T
	paid map[string]*payment
}

type payment struct {
	role     string
	finished bool
}

func (l *ledger) called(call llmtest.Call) {
	role := "verdict"
	if rig.IsCoder(call) {
		role = "attempt"
	}
	if l.moveOn(role); call.Turn() > 1 {
		return
	}
	if before := l.paid[call.Text()]; before != nil && before.finished {
		l.t.Errorf("a finished %s was paid for again:\n%s", role, call.Last().Text)
	}
	l.paid[call.Text()] = &payment{role: role}
}

// moveOn finishes every conversation in another role.
func (l *ledger) moveOn(role string) {
	for _, each := range l.paid {
		each.finished = each.finished || each.role != role
	}
}
