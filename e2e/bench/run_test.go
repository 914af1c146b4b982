package bench_test

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

// sourceLines makes a file of about 4 KB.
const sourceLines = 80

func smallRepository(t testing.TB) []row {
	w := newWorld(t, project(t, sources(1300, sourceLines)))
	clone := w.Clone(stage.Maintainer)
	addHistory(t, clone, 1300, 500)
	return w.against(clone, "1,300 files", 9, 0.5)
}

func largeRepository(t testing.TB) []row {
	w := newWorld(t, project(t, sources(50_000, sourceLines)))
	clone := w.Clone(stage.Maintainer)
	addHistory(t, clone, 50_000, 20_000)
	return append(w.against(clone, "50,000 files and 20,000 commits", 3, 0.2), w.searches(clone)...)
}

// foreignRepository is real code, in a folder so that its go.mod asks for no preparation.
func foreignRepository(t testing.TB) []row {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	require.NoError(t, err)
	files, goroot := project(t, nil), os.DirFS(strings.TrimSpace(string(root)))
	require.NoError(t, fs.WalkDir(goroot, "src", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(goroot, path)
		files[path] = string(content)
		return err
	}))
	w := newWorld(t, files)
	return w.against(w.Clone(stage.Maintainer), fmt.Sprintf("Go's own source (%d files)", len(files)), 3, 0.5)
}

// against compares runs with plain git on the same host.
func (w world) against(clone rig.Clone, size string, samples int, warmTarget float64) []row {
	first := func() time.Duration {
		// Nothing is deleted until the end: ext4 is slow to make files where it has just freed many.
		if err := os.Rename(filepath.Join(w.Server.Dir, "data", "work"), filepath.Join(w.Server.Dir, rand.Text())); !os.IsNotExist(err) {
			require.NoError(w.t, err)
		}
		syscall.Sync()
		defer syscall.Sync()
		return w.run()
	}
	moved := func() time.Duration {
		clone.Commit("Move on", map[string]string{"news.txt": rand.Text()})
		clone.Git("push", "-q", "origin", "trunk")
		return w.run()
	}
	times := interleave(samples, w.plainGit, first, w.run, moved)
	return []row{
		timeRow("Label to change request, warm, "+size, times[2], times[0], warmTarget),
		timeRow("The same, after a new commit on the default branch", times[3], times[0], warmTarget),
		timeRow("The same, first run on the repository", times[1], times[0], 2),
	}
}

func (w world) plainGit() time.Duration {
	syscall.Sync()
	const script = `git clone -q --depth=1 "$0" . && echo "// $1" >> app.go &&
		git -c gc.auto=0 -c user.name=Ann -c user.email=ann@example.test commit -qm Work app.go && git push -q origin "HEAD:refs/heads/$1"`
	command := exec.Command("sh", "-c", script, w.GitURL(stage.Writer), rand.Text())
	command.Dir, command.Env = w.t.TempDir(), rig.Environ(w.t)
	return timed(func() {
		output, err := command.CombinedOutput()
		require.NoError(w.t, err, "%s", output)
	})
}

// searches times a search from the model's call until the model has the result.
func (w world) searches(clone rig.Clone) (rows []row) {
	asked, replies := make(chan llmtest.Call), make(chan llmtest.Reply)
	w.Play(func(call llmtest.Call) llmtest.Reply {
		if !rig.IsCoder(call) {
			return rig.Script(call)
		}
		asked <- call
		return <-replies
	})
	w.Ask("Look around", "Find some names.")
	<-asked
	defer func() { replies <- llmtest.Use("finish", `{"summary":"Nothing to do."}`) }()
	for _, pattern := range []string{"name49999_79", "name777_(1|2)1"} {
		times := interleave(7, func() time.Duration {
			return timed(func() {
				replies <- llmtest.Use("search", map[string]string{"pattern": pattern})
				require.Contains(w.t, (<-asked).Last().Results[0].Text, "func name")
			})
		}, func() time.Duration { return timed(func() { clone.Git("grep", "-nIE", pattern) }) })
		rows = append(rows, timeRow("The coder's `search` for `"+strings.ReplaceAll(pattern, "|", `\|`)+"`, 50,000 files", times[0], times[1], 1.2))
	}
	return rows
}

func afterOneSecond(call llmtest.Call) llmtest.Reply {
	reply := rig.Script(call)
	reply.Delay = time.Second
	return reply
}

// sixJudges times the whole of `validate --base`, from the start of its process.
func sixJudges(t testing.TB) []row {
	model := llmtest.New(afterOneSecond)
	defer model.Close()
	clone, env := rig.NewRepository(t, project(t, judgedBy(6, "sleep 1"))), rig.Environ(t, model.Env()...)
	const samples = 5
	times := interleave(samples, func() time.Duration {
		clone.Commit("Change", map[string]string{"app.go": newTask()})
		return timed(func() { succeed(t, clone.Dir, env, "validate", "--base", "HEAD~1") })
	})
	require.Len(t, model.Calls(), 6*samples)
	return []row{timeRow("Six judges and a test run, of one second each", times[0], time.Second, 1.2)}
}

// hundredRuns spreads its runs over ten small repositories, and ends when every review has.
func hundredRuns(t testing.TB) []row {
	const runs = 100
	files := project(t, sources(25, sourceLines))
	w := newWorld(t, files, "SNODO_ALLOW=*", fmt.Sprint("SNODO_WORKERS=", runs))
	repos, pid := []stage.Repo{w.Repo}, w.Server.Process.Pid
	for len(repos) < 10 {
		repo := w.host.NewRepo(t, files)
		repo.SendWebhooks(w.Server.URL + "/webhooks/github")
		repos = append(repos, repo)
	}
	w.Play(afterOneSecond)
	var peak float64
	atOnce := func(count int) time.Duration {
		return timed(func() {
			want := map[stage.Repo]int{}
			for i := range count {
				repo := repos[i%len(repos)]
				want[repo] = max(want[repo], len(repo.Changes())) + 1
				repo.Label(stage.Writer, repo.OpenIssue(stage.Writer, "Change the app", newTask()), providers.Name)
			}
			for repo, count := range want {
				await(t, "every check", func() bool {
					peak = max(peak, memory(pid, "RssAnon"))
					return passedChanges(repo) == count
				})
			}
		})
	}
	atOnce(len(repos))
	one := atOnce(1)
	w.Settle()
	idle, server, doubles := memory(pid, "RssAnon"), cpuTime(t, pid), cpuTime(t, os.Getpid())
	all := atOnce(runs)
	w.Settle()
	server, doubles = cpuTime(t, pid)-server, cpuTime(t, os.Getpid())-doubles

	// The host and the model work on the same cores, so their time is part of a run's.
	took := timeRow("100 runs at once, model answering in one second", all, max(one, (server+doubles)/time.Duration(runtime.NumCPU())), 1.5)
	took.baseline += fmt.Sprintf(" (one run: %s; CPU time: %s in the bot, %s in the doubles)", rounded(one), rounded(server), rounded(doubles))
	return []row{took, {
		work: "The server's memory for each of them", figure: fmt.Sprintf("%.0f MiB", peak), baseline: fmt.Sprintf("%.0f MiB before", idle),
		unit: " MiB", result: (peak - idle) / runs, target: 3,
	}}
}

func passedChanges(repo stage.Repo) (count int) {
	for _, change := range repo.Changes() {
		if repo.Check(change.Head).State == providers.CheckPassed {
			count++
		}
	}
	return count
}
