package workspace_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/snodo-bot/snodo-bot/engine/sandbox"
	"github.com/snodo-bot/snodo-bot/extensions"
)

// install leaves a line of its own each time that it runs.
const install = `grep -qv broken package.json && mkdir -p deps && cat package.json /proc/sys/kernel/random/uuid >> deps/log`

func TestDependenciesArePreparedOncePerStateOfTheManifests(t *testing.T) {
	inTiers(t, func(t *testing.T, tier sandbox.Tier) {
		h := newHost(t, "echo one > package.json")
		policy := sandbox.Policy{Tier: tier}
		env := h.environment(policy, install)
		var group errgroup.Group
		for range 3 {
			group.Go(func() error { return h.repo.At(env.Trusted, env).Prepare(t.Context()) })
		}
		require.NoError(t, group.Wait())
		s := h.shell(env.Trusted, env)
		first := s.sh("cat deps/log")
		assert.Len(t, strings.Fields(first), 2)

		require.NoError(t, s.WriteFile("package.json", []byte("changed\n")))
		again := s.sh("cat deps/log")
		assert.True(t, strings.HasPrefix(again, first+"\nchanged\n"), again)
		assert.Equal(t, again, s.sh("cat deps/log"))
		assert.Equal(t, []string{"package.json"}, must(h.snapshot(s.Checkout).Paths(t.Context()))(t))
		require.NoError(t, s.Close())

		h.commit("echo code > main.js")
		env = h.environment(policy, install)
		assert.Equal(t, first, h.shell(env.Trusted, env).sh("cat deps/log"))

		h.commit("echo two > package.json")
		env = h.environment(policy, install)
		assert.Regexp(t, `^two\n\S+$`, h.shell(env.Trusted, env).sh("cat deps/log"))
	}, sandbox.Full, sandbox.Basic, sandbox.None)
}

func TestAChangeThatBreaksPreparationFailsItsCommands(t *testing.T) {
	needFullTier(t)
	h := newHost(t, "echo one > package.json")
	env := h.environment(sandbox.Policy{}, install)
	s := h.shell(h.child(env.Trusted, "package.json", "broken\n"), env)
	for range 2 {
		exit := s.try("true")
		assert.Equal(t, 1, exit.Code)
		assert.Contains(t, exit.Output, "The command was not run")
	}
	coder := extensions.Shell("echo mended > package.json", patience)
	coder.Stdout = io.Discard
	assert.Zero(t, must(s.Run(t.Context(), coder))(t).Code)
	assert.Contains(t, s.sh("cat deps/log"), "mended")
}

func TestALinkWhereDependenciesGoLeadsNowhere(t *testing.T) {
	inTiers(t, func(t *testing.T, tier sandbox.Tier) {
		h, outside := newHost(t, "mkdir web; echo one > web/package.json"), t.TempDir()
		env := h.environment(sandbox.Policy{Tier: tier}, "[ -L web ] || mkdir -p web/deps")
		h.commit("rm -r web; ln -s " + outside + " web")
		h.shell(h.fetch(trunk), env).sh("true")
		assert.NoDirExists(t, outside+"/deps")
	}, sandbox.Full, sandbox.Basic)
}

func TestFailedPreparationSaysWhy(t *testing.T) {
	inTiers(t, func(t *testing.T, tier sandbox.Tier) {
		h := newHost(t, "echo one > package.json")
		env := h.environment(sandbox.Policy{Tier: tier}, "echo no such package; exit 4")
		err := h.repo.At(env.Trusted, env).Prepare(t.Context())
		assert.ErrorContains(t, err, "no such package")
		if tier == sandbox.Basic {
			assert.ErrorIs(t, err, sandbox.ErrNoSockets)
		}
		env = h.environment(sandbox.Policy{Tier: tier}, "none")
		assert.NoError(t, h.repo.At(env.Trusted, env).Prepare(t.Context()))
	}, sandbox.Full, sandbox.Basic)
}
