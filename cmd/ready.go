package cmd

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/engine/workspace"
	"github.com/snodo-bot/snodo-bot/extensions/llm"
)

func (p *program) readyCommand() *cobra.Command {
	var readiness engine.Readiness
	command := &cobra.Command{
		Use:   "ready",
		Short: "Report what the repository and this machine still need, and what is installed",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return p.ready(command.Context(), &readiness) },
	}
	command.Flags().StringVar(&readiness.ModeFilter, "mode", "", "look only at the validators of this `mode`")
	return command
}

func (p *program) ready(ctx context.Context, readiness *engine.Readiness) error {
	pr, err := p.openProject(ctx)
	if err != nil {
		return err
	}
	defer pr.close()
	head, err := pr.commit(ctx, "HEAD")
	if err != nil && !errors.Is(err, workspace.ErrNoRef) {
		return err
	}
	survey := engine.Survey{
		Registry: pr.registry, Committed: pr.repo.At(head, nil),
		Model: llm.New(pr.config.Getenv, pr.config.Endpoints).Check(pr.settings.Models.Default),
	}
	if survey.Protocol, survey.Warnings, survey.Unloaded = pr.load(protocolPath()); survey.Protocol != nil {
		if _, err := survey.Protocol.Mode(readiness.ModeFilter); err != nil {
			return err
		}
	}
	if readiness.ProjectRoot, err = filepath.Abs(projectRoot()); err != nil {
		return err
	}
	readiness.ProjectID, readiness.DisplayName = projectID(remote(ctx, survey.Protocol)), filepath.Base(readiness.ProjectRoot)
	readiness.Sandbox = engine.SandboxStatus{Tier: string(pr.settings.Sandbox.Tier), Reason: pr.whyNotFull}
	readiness.Provider, _ = pr.provider(ctx, survey.Protocol) // the resolution carries the error
	readiness.Assess(survey)
	return p.print(readiness, report.ReadinessText(readiness))
}
