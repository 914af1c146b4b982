package bench_test

import (
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/github/githubtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

// project is the shipped default protocol, trivial tests and some more files.
func project(t testing.TB, more map[string]string) map[string]string {
	testenv.Program(t, "make")
	rules, err := protocol.Template("default", "")
	require.NoError(t, err)
	files := map[string]string{protocol.Path: string(rules), "Makefile": "test:\n\t@true\n", "app.go": "package app\n"}
	maps.Copy(files, more)
	return files
}

// hostless is a project for the terminal, whose runs end in a local merge.
func hostless(t testing.TB, more map[string]string) rig.Clone {
	files := project(t, more)
	files[protocol.Path] = strings.Replace(files[protocol.Path], "delivery: change_request", "delivery: local_merge", 1)
	return rig.NewRepository(t, files)
}

// source is about 50 bytes a line, and differs for each seed.
func source(seed, lines int) string {
	var text strings.Builder
	for line := range lines {
		fmt.Fprintf(&text, "func name%d_%d(value int) int { return %d }\n", seed, line, seed*line*7919%100003)
	}
	return text.String()
}

func sourcePath(i int) string { return fmt.Sprintf("area%d/part%d/file%d.go", i/1000, i/25, i) }

func sources(count, lines int) map[string]string {
	files := map[string]string{}
	for i := range count {
		files[sourcePath(i)] = source(i, lines)
	}
	return files
}

// judgedBy is a protocol whose gate is so many judges and a test command.
func judgedBy(judges int, testCommand string) map[string]string {
	ids, validators := "", ""
	for i := range judges {
		ids += fmt.Sprintf(", judge%d", i)
		validators += fmt.Sprintf("  - {validator_id: judge%d, validator_type: conventions, evaluation_phase: post_execute, criteria: [The change keeps to rule %[1]d.]}\n", i)
	}
	return map[string]string{protocol.Path: fmt.Sprintf(`protocol_id: bench
name: Bench
initial_mode: build
modes:
  - {mode_id: build, name: Build, tools: [edit], validators: [task, tests%s]}
  - {mode_id: review, name: Review, tools: [review, merge], validators: [tests]}
execution: {delivery: change_request}
validators:
  - {validator_id: task, validator_type: planning, judges_spec: true, criteria: [The task is clear.]}
  - {validator_id: tests, validator_type: quality, evaluation_phase: post_execute, tooling: {test_command: %q}}
%s`, ids, testCommand, validators)}
}

// world is a repository on the GitHub double, with its server.
type world struct {
	*rig.World
	t    testing.TB
	host *githubtest.Server
}

func newWorld(t testing.TB, files map[string]string, env ...string) world {
	host := githubtest.New(t)
	return world{rig.NewWorld(t, host, files, env...), t, host}
}

// newTask differs each time, so that no verdict is reused.
func newTask() string { return "WRITE app.go: package app // " + strings.ToLower(rand.Text()[:8]) }

// run is the time from a label until the host has the change request. It returns after the review.
func (w world) run() time.Duration { return w.runTask(newTask()) }

func (w world) runTask(task string) time.Duration {
	issue, before := w.OpenIssue(stage.Writer, "Change the app", task), len(w.Changes())
	w.host.Deliveries()
	took := timed(func() {
		w.Label(stage.Writer, issue, providers.Name)
		await(w.t, "the change request", func() bool { return len(w.Changes()) > before })
	})
	require.NotContains(w.t, strings.ToLower(w.Hear(issue, "Opened")), "no tests ran")
	w.AwaitCheck(w.Changes()[before].Head, providers.CheckPassed, "")
	w.Settle()
	return took
}

// addHistory pushes commits that each rewrite one of the source files.
func addHistory(t testing.TB, clone rig.Clone, files, commits int) {
	var stream strings.Builder
	for i := range commits {
		fmt.Fprintf(&stream, "commit refs/heads/trunk\ncommitter Ann <ann@example.test> %d +0000\ndata <<.\nRework a part\n.\n", 1700000001+i)
		if i == 0 {
			stream.WriteString("from refs/heads/trunk^0\n")
		}
		fmt.Fprintf(&stream, "M 644 inline %s\ndata <<.\n%s// Revision %d.\n.\n", sourcePath(i*31%files), source(i*31%files, sourceLines), i)
	}
	load := exec.Command("git", "-C", clone.Dir, "fast-import", "--quiet")
	load.Stdin = strings.NewReader(stream.String())
	require.NoError(t, load.Run())
	clone.Git("push", "-q", "origin", "trunk")
	clone.Git("reset", "-q", "--hard")
}

// baselineProgram builds a program in testdata as the product is built.
func baselineProgram(t testing.TB, name string) string {
	path := filepath.Join(t.TempDir(), name)
	output, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./testdata/"+name).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return path
}

// memory reads a field of a process's status, in MiB. It is zero once the process has ended.
func memory(pid int, field string) (size float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), field+":")
	_, _ = fmt.Sscan(rest, &size)
	return size / 1024
}

// cpuTime is what a process and its finished children have used.
func cpuTime(t testing.TB, pid int) (used time.Duration) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	require.NoError(t, err)
	_, rest, _ := strings.Cut(string(stat), ") ")
	for _, field := range strings.Fields(rest)[11:15] {
		ticks, err := strconv.Atoi(field)
		require.NoError(t, err)
		used += time.Duration(ticks) * 10 * time.Millisecond
	}
	return used
}

// propose opens a person's change request, and waits until it has passed its review.
func (w world) propose(files map[string]string) (change providers.Thread, took time.Duration) {
	branch := rand.Text()
	head := w.Clone(stage.Writer).Push(branch, files)
	took = timed(func() {
		change = w.OpenChange(stage.Writer, providers.Proposal{Branch: branch, Base: "trunk", Title: "A person's change"})
		await(w.t, "the review", func() bool { return w.Check(head).State == providers.CheckPassed })
	})
	w.Settle()
	return change, took
}

// command is the time from a comment until the bot has answered and has nothing left to do.
func (w world) command(thread providers.Thread, words string) time.Duration {
	before := slices.Clone(w.Said(thread))
	return timed(func() {
		w.Comment(stage.Writer, thread, "/snodo "+words)
		w.host.Deliveries()
		await(w.t, "an answer to "+words, func() bool { return w.Server.Idle() && !slices.Equal(before, w.Said(thread)) })
	})
}
