package bot

import (
	"cmp"
	"context"
	"fmt"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/engine/workspace"
	"github.com/snodo-bot/snodo-bot/extensions/project"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
)

func initCommand() Command {
	const does = "Open a change request that adds a working protocol."
	return Command{Name: "init", Flags: []string{"template"}, OnIssue: does, OnChange: does, do: func(ctx context.Context, o order) error {
		r := o.newRun(kindInit, "Add a protocol for snodo-bot")
		r.Template = o.flags["template"]
		return o.start(ctx, r)
	}}
}

func (x *execution) init(ctx context.Context) error {
	if err := x.open(ctx); err != nil {
		return err
	}
	if _, err := x.readTrusted(ctx, protocol.Path); err == nil {
		x.answer = "This repository has a protocol already. `/snodo ready` says how well it works."
		return nil
	}
	tests := project.TestCommand(x.repo.At(x.trusted, nil))
	file, err := protocol.Template(cmp.Or(x.Template, "default"), tests)
	if err != nil {
		return engine.BadRequest.Halt(err.Error())
	}
	// A branch that is there is from an earlier request, and may have been edited since.
	const branch = providers.Name + "-init"
	refs, err := x.repo.Refs(ctx, heads+branch)
	if err == nil && refs[heads+branch] == "" {
		err = x.pushProtocol(ctx, file, branch)
	}
	if err != nil {
		return err
	}

	about := "No test command was found, so set `tooling.test_command` before you merge."
	if tests != "" {
		about = "Changes are tested with " + report.Code(tests) + "."
	}
	change, err := x.host.CreateChangeRequest(ctx, providers.Proposal{
		Branch: branch, Base: x.repository.DefaultBranch, Title: x.Title, Labels: []string{providers.Name},
		Body: "These are the rules for the bot's changes. " + about + "\n\nOnce this is merged, label an issue `snodo`.",
	})
	x.answer = fmt.Sprintf("### ✅ Opened %s, which adds a protocol\n\n%s", change.Reference, about)
	return err
}

func (x *execution) pushProtocol(ctx context.Context, file []byte, branch string) error {
	tree, err := x.repo.WithFile(ctx, x.trusted, protocol.Path, file)
	if err != nil {
		return err
	}
	signer, err := x.signer()
	if err != nil {
		return err
	}
	commit, err := x.repo.Commit(ctx, workspace.NewCommit{
		Tree: tree, Parent: x.trusted, Message: x.Title + "\n", Name: x.self.Name, Email: x.self.Email, When: x.Created, Signer: signer,
	})
	if err != nil {
		return err
	}
	return x.repo.Push(ctx, commit, heads+branch, "")
}
