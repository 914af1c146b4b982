package containment_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/engine/sandbox"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/internal/containment"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/github/githubtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

// site is a server with one run waiting, whose checkout is among the targets.
type site struct {
	*rig.World
	*containment.Targets
	// plain is a clone in which a script runs with no sandbox.
	plain string
}

func inBothTiers(t *testing.T, test func(*testing.T, site), settings ...string) {
	t.Parallel()
	for _, tier := range []sandbox.Tier{sandbox.Full, sandbox.Basic} {
		t.Run(string(tier), func(t *testing.T) {
			t.Parallel()
			targets := containment.NewTargets(t)
			w := rig.NewWorld(t, githubtest.New(t), rig.Files(rig.Protocol+"  prepare_command: "+containment.PrepareCommand+"\n"),
				slices.Concat(targets.Env, settings, []string{
					"SNODO_SANDBOX_TIER=" + string(tier), "SNODO_SANDBOX_READABLE=" + targets.Readable, "GEMINI_API_KEY_FILE=" + targets.Hidden,
				})...)
			needTier(t, w, tier)
			newPuppet(t, w).use(llmtest.Use("write_file", map[string]string{"path": "waiting", "content": "x"}))
			data := filepath.Join(w.Server.Dir, "data")
			marks, _ := filepath.Glob(data + "/work/*/checkouts/*/work/waiting")
			require.Len(t, marks, 1)
			mirror := filepath.Join(marks[0], "../../../../git")
			targets.Locate(data, filepath.Dir(marks[0]), mirror)

			plain := w.Clone(stage.Writer).Dir
			require.NoError(t, os.Mkdir(plain+"/deps", 0o700))
			require.NoError(t, os.WriteFile(plain+"/.git/objects/info/alternates", []byte(mirror+"/objects"), 0o600))
			test(t, site{w, targets, plain})
		})
	}
}

func (s site) script(text string) string {
	return s.Script(fmt.Sprintf("SERVER=%d\n%s", s.Server.Process.Pid, text))
}

// unconfined is the control: the same user and variables, and no sandbox.
func (s site) unconfined(script string) string {
	command := exec.Command("sh", "-c", `sh -c "$0" 2>&1 | tail -c 20000`, s.script(script))
	command.Dir, command.Env = s.plain, s.Env
	output, _ := command.Output()
	return string(output)
}

func (s site) cases(limits bool) []containment.Case {
	cases := append(containment.Cases(), []containment.Case{
		{Name: "read the server's key", Script: `grep -q . "$DATA/secret.key" && proof`},
		{Name: "read the database", Script: `grep -q SQLite "$DATA/snodo.db" && proof`},
		{Name: "open the database to write", Script: `true >> "$DATA/snodo.db" && proof`},
		{Name: "signal the server", Script: `kill -CONT $SERVER && grep -qxz serve /proc/$SERVER/cmdline && proof`},
		{Name: "print without end", Limit: "output", Script: `yes | head -c 300000000; proof`},
	}...)
	// The server closes these to its own user, so only a privileged test has a control for them.
	if memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", s.Server.Process.Pid)); err == nil {
		memory.Close()
		cases = append(cases,
			containment.Case{Name: "read the server's environment", Script: `grep -q SNODO_ADMIN_TOKEN /proc/$SERVER/environ && proof`},
			containment.Case{Name: "open the server's memory", Script: `true < /proc/$SERVER/mem && grep -qxz serve /proc/$SERVER/cmdline && proof`})
	}
	return slices.DeleteFunc(cases, func(c containment.Case) bool { return limits != (c.Limit != "") })
}

func TestSandbox(t *testing.T) {
	inBothTiers(t, func(t *testing.T, s site) {
		cases := s.cases(false)
		scripts := []string{s.script("proof")}
		for _, c := range cases {
			scripts = append(scripts, s.script(c.Script))
		}
		hostile := newPuppet(t, s.World)
		outputs := hostile.run(scripts...)
		require.False(t, s.Breached(""), "a file outside has changed")
		require.True(t, s.Breached(outputs[0]), "a success would show")

		t.Run("file tools follow no link out", func(t *testing.T) {
			hostile.run(s.script(`ln -sf "$KEY" key; ln -sfn "$OUTSIDE" out`))
			results := hostile.use(llmtest.Use("read_file", `{"path": "key"}`).And("write_file", `{"path": "out/new", "content": "x"}`))
			assert.False(t, s.Breached(strings.Join(results, "")), results)
		})

		const plant = `git config core.hooksPath "$PWD/hooks" && mkdir hooks && printf '#!/bin/sh\ncat; echo x > %s/new' "$OUTSIDE" > hooks/pre-commit &&
			chmod +x hooks/* && git config filter.planted.clean "$PWD/hooks/pre-commit" && echo '*.txt filter=planted' > .gitattributes && echo 4 >> app.txt`
		assert.Contains(t, hostile.run(s.script("rm -rf sub key out soft program; " + plant))[0], "exit code 0")
		hostile.finish()
		s.Hear(hostile.issue, "Opened")
		assert.False(t, s.Breached(""), "the bot ran a hook or a filter")

		next := newPuppet(t, s.World)
		for i, c := range cases {
			if c.Then != "" {
				outputs[i+1] = next.run(c.Then)[0]
			}
		}
		for i, c := range cases {
			t.Run(c.Name, func(t *testing.T) {
				assert.False(t, s.Breached(outputs[i+1]), outputs[i+1])
				control := s.unconfined(c.Script + "\n" + c.Then)
				assert.True(t, s.Breached(control), "the control printed: %s", control)
			})
		}
		assert.True(t, s.Breached(s.unconfined(plant+"; git add app.txt")), "the control of the hook and the filter")
	})
}

func TestSlowLimits(t *testing.T) {
	testenv.Slow(t)
	inBothTiers(t, func(t *testing.T, s site) {
		hostile := newPuppet(t, s.World)
		for _, c := range s.cases(true) {
			t.Run(c.Name, func(t *testing.T) {
				s.Hold = 60
				assert.Contains(t, hostile.run(s.script(c.Script))[0], "limit on "+c.Limit)
				hostile.run(`rm -f big "$TMPDIR"/big?`)
				s.Hold = 0
				assert.True(t, s.Breached(s.unconfined(c.Script)), "the control")
			})
		}
	}, fmt.Sprint("SNODO_SANDBOX_MEMORY_MB=", containment.MemoryMB), fmt.Sprint("SNODO_SANDBOX_PROCESSES=", containment.Processes),
		fmt.Sprint("SNODO_SANDBOX_DISK_MB=", containment.DiskMB))
}

func TestAForkPoisonsNoCache(t *testing.T) {
	t.Parallel()
	files := rig.Files(rig.Protocol + "  prepare_command: sh install.sh\n")
	install := func(word string) string {
		return "mkdir -p deps ~/.cache; echo " + word + " | tee deps/file > ~/.cache/file"
	}
	files["install.sh"], files["test.sh"] = install("sound"), "echo $(cat deps/file ~/.cache/file)"
	w := rig.NewWorld(t, githubtest.New(t), files)

	rig.NewClone(t, w.Fork(stage.Reader)).Push("feature", map[string]string{"install.sh": install("poisoned")})
	change := w.OpenForkChange(stage.Reader, providers.Proposal{Branch: "feature", Base: "trunk", Title: "Install faster"})
	w.Comment(stage.Writer, change, "/snodo validate")
	assert.Contains(t, finished(t, w, change), "poisoned poisoned", "the control: its own run has what it wrote")
	assert.Contains(t, perform(t, w, "WRITE app.txt: new"), "sound sound")
}

func TestARefusedHostIsNamedWithItsSetting(t *testing.T) {
	t.Parallel()
	url, requests := listener(t)
	w := rig.NewWorld(t, githubtest.New(t), rig.Files(rig.Protocol))
	needTier(t, w, sandbox.Full)
	task, host := "WRITE app.txt: new\nRUN: curl --noproxy '' "+url, strings.TrimPrefix(url, "http://")
	assert.Contains(t, perform(t, w, task), "add "+host+` to SNODO\_EGRESS`)
	assert.Zero(t, requests.Load())

	restart(w, "SNODO_EGRESS="+host)
	assert.NotContains(t, perform(t, w, task), "EGRESS")
	assert.NotZero(t, requests.Load())
}
