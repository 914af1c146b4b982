package bot

import (
	"context"
	"errors"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/engine/workspace"
)

func readyCommand() Command {
	const does = "Report whether the repository and the server are ready."
	return Command{Name: "ready", OnIssue: does, OnChange: does, do: func(ctx context.Context, o order) error {
		return o.start(ctx, o.newRun(kindReady, "Readiness"))
	}}
}

func (x *execution) ready(ctx context.Context) error {
	survey := engine.Survey{Registry: x.Registry, Model: x.live.Vendors.Check(x.settings.Models.Default)}
	readiness := engine.Readiness{Sandbox: engine.SandboxStatus{Tier: string(x.settings.Sandbox.Tier)}}
	if err := x.open(ctx); err != nil && !errors.Is(err, workspace.ErrNoRef) {
		return err
	}
	survey.Committed = x.repo.At(x.trusted, nil)
	survey.Protocol, survey.Warnings, survey.Unloaded = x.loadProtocol(ctx, x.readTrusted)
	readiness.Provider = x.provider(ctx, survey.Protocol)
	readiness.Assess(survey)
	x.answer = report.Readiness(&readiness)
	return nil
}
