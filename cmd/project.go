package cmd

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/audit"
	"github.com/snodo-bot/snodo-bot/engine/sandbox"
	"github.com/snodo-bot/snodo-bot/engine/workspace"
	"github.com/snodo-bot/snodo-bot/extensions/llm"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server/config"
)

// project is the user's repository. The loop works on a mirror of it, so the
// user's files and index are never touched.
type project struct {
	*terminal
	repo *workspace.Repo
	// state is the bot's folder inside the git directory.
	state    string
	mirrors  *workspace.Manager
	settings config.RepoSettings
	// whyNotFull is why the sandbox is weaker than it can be.
	whyNotFull string
}

func (p *program) openProject(ctx context.Context) (*project, error) {
	gitDir, err := git(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
	if err != nil {
		return nil, fmt.Errorf("this command needs a git repository: %w", err)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	t, err := p.openTerminal(ctx)
	if err != nil {
		return nil, err
	}
	pr := &project{terminal: t, state: filepath.Join(gitDir, "snodo"), mirrors: workspace.New(filepath.Join(cache, "snodo-bot"))}
	if pr.repo, err = pr.mirrors.OpenLocal(ctx, "."); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	pr.settings = t.config.For("", "")
	tier, why := sandbox.Detect()
	if pr.whyNotFull = why; tier != sandbox.Full || pr.settings.Sandbox.Tier == "" {
		pr.settings.Sandbox.Tier = tier
	}
	return pr, nil
}

func (pr *project) close() {
	pr.repo.Close()
	_ = pr.Close()
}

// git runs the user's own git, with their credentials and none of the repository's hooks.
func git(ctx context.Context, args ...string) (string, error) {
	quiet := []string{"--no-optional-locks", "--no-replace-objects", "-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false"}
	command := exec.CommandContext(ctx, "git", append(quiet, args...)...)
	var complaint bytes.Buffer
	command.Stderr = &complaint
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %s", args[0], cmp.Or(strings.TrimPrefix(strings.TrimSpace(complaint.String()), "fatal: "), err.Error()))
	}
	return strings.TrimSpace(string(output)), nil
}

// commit resolves a revision as the user's git would.
func (pr *project) commit(ctx context.Context, revision string) (string, error) {
	commit, err := pr.repo.Fetch(ctx, revision)
	if errors.Is(err, workspace.ErrNoRef) && revision == "HEAD" {
		err = fmt.Errorf("%w; make a first commit, since only committed files are used", err)
	}
	return commit, err
}

// remote is the address that the protocol delivers to, or "". The rules may be nil.
func remote(ctx context.Context, rules *protocol.Protocol) string {
	name := "origin"
	if rules != nil {
		name = rules.Execution.DeliveryRemote
	}
	address, _ := git(ctx, "config", "--get", "remote."+name+".url") // fails when there is none
	return address
}

// projectID is the repository's name in the audit log.
func projectID(address string) string {
	if parsed, ok := providers.ParseRemote(address); ok {
		return strings.ToLower(parsed.Host + "/" + parsed.Path)
	}
	root, _ := filepath.Abs(projectRoot())
	return "local/" + strings.ToLower(filepath.Base(root))
}

func (pr *project) provider(ctx context.Context, rules *protocol.Protocol) (providers.Resolution, error) {
	var metadata protocol.Metadata
	if rules != nil {
		metadata = rules.Metadata
	}
	described := providers.Project{Remote: remote(ctx, rules), Metadata: metadata.Text, Getenv: os.Getenv}
	return providers.Resolve(ctx, pr.registry.Providers.Installed(), metadata.Provider, described)
}

// job is a job whose trusted code, start and base are all the one commit.
func (pr *project) job(rules *protocol.Protocol, commit string) (*engine.Job, error) {
	vendors := llm.New(pr.config.Getenv, pr.config.Endpoints)
	transport, err := pr.config.Transport()
	vendors.Transport = transport
	return &engine.Job{
		ID: strings.ToLower(rand.Text()[:8]), Base: commit, Head: commit,
		Protocol: rules, Repo: pr.repo, Registry: pr.registry, Models: vendors.For(pr.settings.Models),
		Environment: &workspace.Environment{Trusted: commit, PrepareCommand: rules.Execution.PrepareCommand, Policy: pr.settings.Sandbox},
		Steps:       stepFolder(filepath.Join(pr.state, "steps")), Redact: pr.redactor.String,
		Budget:   &tokenBudget{limit: engine.Lower(pr.settings.RunTokens, rules.Metadata.Bot.RunTokens), setting: "SNODO_RUN_TOKENS"},
		Progress: watch(),
	}, err
}

// perform runs a job within its time. Ctrl-C stops it as a halt, so that its finished work is kept.
func (pr *project) perform(ctx context.Context, job *engine.Job, do func(context.Context) error) error {
	running, halt := context.WithCancelCause(context.WithoutCancel(ctx))
	defer halt(nil)
	defer context.AfterFunc(ctx, func() { halt(engine.Stopped.Halt("")) })()
	limited, cancel := job.Within(running, pr.settings.RunTimeout, 0)
	defer cancel()
	return do(limited)
}

// record appends a job's events to the audit log, and keeps the caches in bounds.
func (pr *project) record(ctx context.Context, job *engine.Job) error {
	id := projectID(remote(context.WithoutCancel(ctx), job.Protocol))
	_, err := audit.AppendFile(filepath.Join(pr.state, "audit.jsonl"), id, job.Record.Events)
	return errors.Join(err, pr.trim())
}

func (pr *project) trim() error {
	return errors.Join(stepFolder(filepath.Join(pr.state, "steps")).trim(), pr.mirrors.Trim(int64(pr.config.DiskGB)<<30))
}

// noteUncommitted keeps anyone from thinking that their edits were seen.
func noteUncommitted(ctx context.Context, job *engine.Job) {
	if edits, _ := git(ctx, "status", "--porcelain", "--", ":/", ":(top,exclude).snodo"); edits != "" {
		job.Note("Your uncommitted changes were left out.")
	}
}

// openJob opens the project, with a job on the revision under the protocol in the file.
func (p *program) openJob(ctx context.Context, file, revision string) (pr *project, job *engine.Job, err error) {
	if pr, err = p.openProject(ctx); err != nil {
		return nil, nil, err
	}
	rules, _, err := pr.load(file)
	var commit string
	if err == nil {
		commit, err = pr.commit(ctx, revision)
	}
	if err == nil {
		job, err = pr.job(rules, commit)
	}
	if err != nil {
		pr.close()
	} else if pr.settings.Sandbox.Tier == sandbox.None {
		progress("There is no sandbox here (%s), so the repository's code runs with your rights.", pr.whyNotFull)
	}
	return pr, job, err
}
