package workspace_test

import (
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/engine/sandbox"
	"github.com/snodo-bot/snodo-bot/engine/workspace"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
)

const patience = 5 * time.Minute

func TestMain(m *testing.M) {
	sandbox.Init()
	// As the server does, since it changes how namespaces can be set up.
	if err := sandbox.Harden(); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func needFullTier(t testing.TB) {
	t.Helper()
	if tier, why := sandbox.Detect(); tier != sandbox.Full {
		testenv.Missing(t, "the full sandbox: "+why)
	}
}

// inTiers runs a test once in each.
func inTiers(t *testing.T, test func(*testing.T, sandbox.Tier), tiers ...sandbox.Tier) {
	for _, tier := range tiers {
		t.Run(string(tier), func(t *testing.T) {
			if tier != sandbox.None || runtime.GOOS != "linux" {
				needFullTier(t)
			}
			test(t, tier)
		})
	}
}

func (h *host) environment(policy sandbox.Policy, prepare ...string) *workspace.Environment {
	env := &workspace.Environment{Trusted: h.fetch(trunk), Policy: policy}
	if len(prepare) > 0 {
		env.PrepareCommand = &prepare[0]
	}
	return env
}

// shell is a checkout that runs scripts.
type shell struct {
	testing.TB
	*workspace.Checkout
}

func (h *host) shell(commit string, env *workspace.Environment) shell {
	h.Helper()
	checkout := must(h.repo.At(commit, env).Edit(h.Context()))(h)
	h.Cleanup(func() { checkout.Close() })
	return shell{h, checkout}
}

func (s shell) try(script string) extensions.Exit {
	s.Helper()
	return must(s.Run(s.Context(), extensions.Shell(script, patience)))(s)
}

func (s shell) sh(script string) string {
	s.Helper()
	exit := s.try(script)
	require.Zero(s, exit.Code, "%s\n%s", script, exit.Output)
	return strings.TrimSpace(exit.Output)
}
