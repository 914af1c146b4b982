package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/workspace"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server/briefing"
	"github.com/snodo-bot/snodo-bot/server/config"
	"github.com/snodo-bot/snodo-bot/server/queue"
	"github.com/snodo-bot/snodo-bot/server/store"
)

const (
	heads = "refs/heads/"
	// deliveryTries is how often a passing fault may hold finished work back before the person is told.
	deliveryTries = 6
)

// execution is one try at a run.
type execution struct {
	*site
	*run
	settings config.RepoSettings
	watcher  *watcher

	repository providers.Repository
	repo       *workspace.Repo
	// trusted is the default branch's commit.
	trusted string
	job     *engine.Job

	// answer is the comment of a run that has no verdicts to report.
	answer string
	// afterwards is what follows from the outcome, once that is stored.
	afterwards func(context.Context) error
}

// Execute carries out a run and publishes its outcome.
func (b *Bot) Execute(ctx context.Context, stored *store.Run) error {
	// A run that was stopped still has to say so.
	lasting := context.WithoutCancel(ctx)
	x, err := b.begin(lasting, stored)
	if err != nil {
		return err
	}
	defer x.close()

	x.watcher = x.watch(lasting)
	err = x.work(ctx)
	x.watcher.stop()
	halt, err := x.outcome(ctx, err)
	if err != nil {
		return err
	}
	x.Record = x.job.Record
	return x.finish(lasting, halt)
}

// Abandon tells the person that the queue has given up on their run.
func (b *Bot) Abandon(ctx context.Context, stored *store.Run, reason string) error {
	x, err := b.begin(ctx, stored)
	if err != nil {
		return err
	}
	return x.finish(ctx, engine.Internal.Halt(reason))
}

func (b *Bot) begin(ctx context.Context, stored *store.Run) (*execution, error) {
	r, err := decode(stored)
	if err != nil {
		return nil, err
	}
	if r.Record.Stage != "" {
		r.Spent += r.Record.Elapsed
	}
	at, err := b.visit(ctx, r.Host, r.Repo)
	if err != nil {
		return nil, err
	}
	job := &engine.Job{ID: r.Lineage, Redact: b.Redactor.String, Record: engine.Record{Kind: engine.Kind(r.Kind), Started: time.Now()}}
	return &execution{site: at, run: r, job: job, settings: at.live.Config.For(r.Host, r.Repo.Path)}, nil
}

func (x *execution) work(ctx context.Context) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	switch x.Kind {
	case kindTask, kindVote:
		return x.task(ctx)
	case kindReview:
		return x.review(ctx)
	case kindMerge:
		return x.merge(ctx)
	case kindInit:
		return x.init(ctx)
	case kindReady:
		return x.ready(ctx)
	}
	return fmt.Errorf("this build cannot do a run of kind %q", x.Kind)
}

// outcome sorts a failure into one that ends the run, and one for the queue to try again.
func (x *execution) outcome(ctx context.Context, err error) (*engine.Halt, error) {
	if stopped, ok := errors.AsType[*queue.Stopped](context.Cause(ctx)); ok && err != nil {
		return engine.Stopped.Halt(stopped.Reason), nil
	}
	if x.repo != nil && x.repo.Damaged() && (err != nil || x.job.Record.Halt != nil) {
		return nil, fmt.Errorf("%w while its mirror is rebuilt", workspace.ErrUnreachable)
	}
	if halt, ok := errors.AsType[*engine.Halt](err); ok || err == nil {
		return halt, nil
	}
	passing := queue.Retryable(err)
	switch {
	case ctx.Err() != nil, providers.Is(err, providers.RateLimited):
		return nil, err
	case x.job.Record.Delivery == nil && (passing || providers.Is(err, providers.NotFound)):
		return nil, err
	case passing && x.Undelivered < deliveryTries:
		x.Undelivered++
		return nil, cmp.Or(x.watcher.store(ctx, x.run), err)
	}
	if now, failed := x.host.Describe(ctx); failed == nil && x.repo != nil && now.CloneURL != x.repository.CloneURL {
		return nil, fmt.Errorf("%w, since the repository has moved", workspace.ErrUnreachable)
	}
	return engine.BadEnvironment.Halt(err.Error()), nil
}

// open updates the mirror. The host is asked for the default branch each time.
func (x *execution) open(ctx context.Context) (err error) {
	if x.repository, err = x.host.Describe(ctx); err != nil {
		return err
	}
	if !x.live.Config.Serves(x.repository.Path) {
		return engine.BadRequest.Halt("the repository has moved to " + x.repository.Path + ", which this server does not serve")
	}
	if x.repo, err = x.mirror(ctx, x.repository); err != nil {
		return err
	}
	x.trusted, err = x.fetchBranch(ctx, x.repository.DefaultBranch)
	return err
}

func (s *site) mirror(ctx context.Context, repository providers.Repository) (*workspace.Repo, error) {
	return s.Workspaces.Open(ctx, s.hostName+"/"+s.ref.ID, workspace.Remote{
		URL: repository.CloneURL, CAFile: s.live.Config.CAFile,
		Credentials: func(ctx context.Context) (string, string, error) {
			// Every push asks for credentials, so a node that has lost its runs cannot make one.
			if err := queue.Fence(ctx); err != nil {
				return "", "", err
			}
			return s.host.GitCredentials(ctx)
		},
	})
}

func (x *execution) fetchBranch(ctx context.Context, branch string) (string, error) {
	if branch == x.repository.DefaultBranch && x.trusted != "" {
		return x.trusted, nil
	}
	commit, err := x.repo.Fetch(ctx, heads+branch)
	if errors.Is(err, workspace.ErrNoRef) {
		err = errors.Join(engine.BadRequest.Halt(fmt.Sprintf("the repository has no commit on a branch named %q", branch)), err)
	}
	return commit, err
}

func (x *execution) mergeBase(ctx context.Context, target, head string) (string, error) {
	tip, err := x.fetchBranch(ctx, target)
	if err != nil {
		return "", err
	}
	if err := x.repo.Ensure(ctx, head); err != nil {
		return "", err
	}
	return x.repo.MergeBase(ctx, tip, head)
}

// equip gives the job its repository, its protocol and the operator's limits.
func (x *execution) equip(ctx context.Context) error {
	if err := x.open(ctx); err != nil {
		return err
	}
	rules, _, err := x.loadProtocol(ctx, x.readTrusted)
	if err != nil {
		return err
	}
	own := rules.Metadata.Bot
	x.Terms = terms{own, rules.ReviewMode() != nil, rules.Execution.BranchTTLDays}

	job, scope := x.job, x.hostName+"/"+x.ref.ID
	job.Protocol, job.Repo, job.Registry, job.Steps = rules, x.repo, x.Registry, x.Store.Steps(scope)
	job.Environment = &workspace.Environment{Trusted: x.trusted, PrepareCommand: rules.Execution.PrepareCommand, Policy: x.settings.Sandbox}
	job.Models = x.live.Vendors.For(x.settings.Models)
	job.Budget = x.Store.Meter(store.Budget{
		Run: x.Kind + x.Lineage, Repo: scope, Review: x.Kind == kindReview, DailyTokens: x.live.Config.DailyTokens,
		RunTokens: engine.Lower(x.settings.RunTokens, own.RunTokens), RepoDailyTokens: engine.Lower(x.settings.RepoDailyTokens, own.DailyTokens),
	})
	job.Mode, job.Module, job.Kept, job.Signatures = x.Mode, x.Module, x.Kept, x.Signatures
	job.ReadChangeRequest, job.Progress = x.reader().Quoted, x.watcher.observe
	if len(own.CIChecks) > 0 {
		if job.HostTests = x.HostTests; job.HostTests == nil {
			job.HostTests = map[string]engine.HostTest{}
		}
	}
	job.Note(ignoredMetadata(rules)...)
	return nil
}

func (x *execution) reader() *briefing.Reader {
	return &briefing.Reader{Provider: x.host, Self: x.self.User, Until: x.At.Add(clockSkew)}
}

// loop runs the engine from the run's fixed start, within its time.
func (x *execution) loop(ctx context.Context, fix func(context.Context) (*start, error), do func(context.Context) error) (err error) {
	if x.Start == nil {
		if x.Start, err = fix(ctx); err != nil {
			return err
		}
	}
	if err := x.watcher.store(ctx, x.run); err != nil {
		return err
	}
	if err := errors.Join(x.repo.Ensure(ctx, x.Start.Base), x.repo.Ensure(ctx, x.Start.Head)); err != nil {
		return err
	}
	x.job.Task, x.job.Base, x.job.Head = x.Start.Task, x.Start.Base, x.Start.Head
	ctx, cancel := x.job.Within(ctx, x.settings.RunTimeout, x.Spent)
	defer cancel()
	return do(ctx)
}

// project is the repository's name in the audit log: host/owner/name.
func (x *execution) project() string {
	host := x.hostName
	if address, err := url.Parse(x.repository.WebURL); err == nil && address.Hostname() != "" {
		host = address.Hostname()
	}
	return strings.ToLower(host + "/" + x.ref.Path)
}

func (x *execution) close() {
	if x.repo != nil {
		x.repo.Close()
	}
}
