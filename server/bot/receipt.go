package bot

import (
	"context"
	"errors"
	"slices"

	"github.com/snodo-bot/snodo-bot/engine/audit"
	"github.com/snodo-bot/snodo-bot/engine/workspace"
)

// sign makes the receipt of a commit that was delivered or reviewed.
func (x *execution) sign(ctx context.Context, auditHead string) error {
	record := &x.Record
	if x.repo == nil || x.Head == "" || record.Commit != x.Head || record.AwaitsCI || x.failedToRun() {
		return nil
	}
	receipt := record.Receipt()
	receipt.Verdicts, receipt.Proceeds = slices.Concat(x.Before.Verdicts, receipt.Verdicts), slices.Concat(x.Before.Proceeds, receipt.Proceeds)
	receipt.Repository, receipt.RequestedBy, receipt.AuditHead = x.project(), x.Commanders[0].Login, auditHead
	var err error
	if receipt.Change, err = x.repo.ChangeDigest(ctx, record.Base, record.Tree); err != nil {
		return err
	}
	keys, err := x.Store.SigningKeys(ctx)
	if err != nil {
		return err
	}
	x.Receipt, err = audit.Sign(receipt, keys[0])
	return err
}

// storeReceipt puts the receipt in the repository, where it outlives the
// server. A later judgement of the same commit replaces an earlier one.
func (x *execution) storeReceipt(ctx context.Context) error {
	if x.Receipt == nil || x.repo == nil || x.reviewFollows() {
		return nil
	}
	tree, err := x.repo.WithFile(ctx, "", audit.ReceiptFile, x.Receipt)
	if err != nil {
		return err
	}
	commit, err := x.repo.Commit(ctx, workspace.NewCommit{
		Tree: tree, Message: "Receipt for " + x.Head + "\n", Name: x.self.Name, Email: x.self.Email, When: x.Created,
	})
	if err != nil {
		return err
	}
	ref := audit.ReceiptRef(x.Head)
	if err := x.repo.Push(ctx, commit, ref, ""); !errors.Is(err, workspace.ErrMoved) {
		return err
	}
	refs, err := x.repo.Refs(ctx, ref)
	if err != nil {
		return err
	}
	return x.repo.Push(ctx, commit, ref, refs[ref])
}
