package cmd

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"io/fs"
	"strings"

	"github.com/snodo-bot/snodo-bot/engine/audit"
	"github.com/snodo-bot/snodo-bot/engine/workspace"
)

// What verify can say of a commit. The last three fail it.
const (
	verified   = "verified"
	sameTree   = "same tree"
	sameChange = "same change, untested base"
	cleanMerge = "clean merge, untested base"
	covered    = "covered"
	missing    = "no receipt"
	invalid    = "invalid receipt"
	notPassed  = "not a pass"
)

// A host writes the commits of one rebase together, which bounds the search for its start.
const rebaseCommits, rebaseSeconds = 100, 60

// proof is what the receipts say of one commit.
type proof struct {
	landed
	OK      bool           `json:"ok"`
	Status  string         `json:"status"`
	Reason  string         `json:"reason,omitempty"`
	Receipt *audit.Receipt `json:"receipt,omitempty"`
	// from is where the change that the receipt covers begins.
	from string
}

// ledger is the receipts in the user's repository.
type ledger struct {
	repo     *workspace.Repo
	byCommit map[string]*audit.Receipt
	byChange map[string]*audit.Receipt
	refused  map[string]error
}

// readLedger trusts only the repository's own receipts, unless it has no name:
// one key signs for all that a server serves, and their protocols differ.
func readLedger(ctx context.Context, repo *workspace.Repo, keys []ed25519.PublicKey, repository string) (*ledger, error) {
	l := &ledger{repo, map[string]*audit.Receipt{}, map[string]*audit.Receipt{}, map[string]error{}}
	refs, err := git(ctx, "for-each-ref", "--format=%(objectname) %(refname:lstrip=3)", audit.ReceiptRef(""))
	for line := range strings.Lines(refs) {
		holder, commit, _ := strings.Cut(strings.TrimSpace(line), " ")
		var receipt audit.Receipt
		envelope, err := fs.ReadFile(repo.At(holder, nil), audit.ReceiptFile)
		if err == nil {
			receipt, err = audit.Open(envelope, keys...)
		}
		// The host's name is left out, since SSH and the web may differ in it and in a sub-path.
		_, path, _ := strings.Cut(receipt.Repository, "/")
		switch {
		case err != nil:
			l.refused[commit] = err
		case receipt.Commit != commit:
			l.refused[commit] = fmt.Errorf("the receipt is that of another commit, %s", receipt.Commit)
		case repository != "" && !strings.HasSuffix("/"+strings.ToLower(repository), "/"+path):
			l.refused[commit] = fmt.Errorf("the receipt is for %s, not %s; --repository names the one to trust", receipt.Repository, repository)
		default:
			if l.byCommit[commit] = &receipt; receipt.Passed {
				l.byChange[receipt.Change] = &receipt
			}
		}
	}
	return l, err
}

// prove goes by a commit's own receipt, and looks for another only if it has none.
func (l *ledger) prove(ctx context.Context, commit landed) (proof, error) {
	switch receipt, refusal := l.byCommit[commit.Commit], l.refused[commit.Commit]; {
	case refusal != nil:
		return proof{landed: commit, Status: invalid, Reason: refusal.Error()}, nil
	case receipt == nil:
		return l.recognise(ctx, commit)
	case receipt.Tree != commit.tree:
		return proof{landed: commit, Status: invalid, Reason: "the receipt names another tree"}, nil
	case !receipt.Passed:
		return proof{landed: commit, Status: notPassed, Receipt: receipt}, nil
	default:
		return proof{landed: commit, OK: true, Status: verified, Receipt: receipt, from: receipt.Base}, nil
	}
}

// recognise finds the judged change that a squash, rebase or merge made the commit from.
func (l *ledger) recognise(ctx context.Context, commit landed) (proof, error) {
	line, err := history(ctx, commit.Commit, "--first-parent", fmt.Sprint("--max-count=", rebaseCommits))
	if err != nil {
		return proof{}, err
	}
	for _, start := range line {
		if len(start.parents) == 0 || commit.seconds-start.seconds > rebaseSeconds || l.byCommit[start.Commit] != nil {
			break
		}
		change, err := l.repo.ChangeDigest(ctx, start.parents[0], commit.tree)
		if err != nil {
			return proof{}, err
		}
		if receipt := l.byChange[change]; receipt != nil {
			found := proof{landed: commit, OK: true, Status: sameChange, Receipt: receipt, from: start.parents[0]}
			if receipt.Tree == commit.tree {
				found.Status = sameTree
			}
			return found, nil
		}
	}
	// Where both sides edited a file its blob is new, so git makes the merge again.
	if len(commit.parents) == 2 {
		if receipt := l.byCommit[commit.parents[1]]; receipt != nil && receipt.Passed {
			_, unjudged := git(ctx, "merge-base", "--is-ancestor", receipt.Base, commit.parents[0])
			edits, err := git(ctx, "show", "--remerge-diff", "--format=", "--name-only", "--no-relative", "--ignore-submodules=none", "--no-show-signature", commit.Commit)
			if unjudged == nil && err == nil && edits == "" {
				return proof{landed: commit, OK: true, Status: cleanMerge, Receipt: receipt, from: commit.parents[0]}, nil
			}
		}
	}
	return proof{landed: commit, Status: missing}, nil
}

// proveAll takes each commit before its parents, since a receipt covers the commits back to its base.
func (l *ledger) proveAll(ctx context.Context, commits []landed) ([]proof, error) {
	proofs, coveredBy := []proof{}, map[string]string{}
	for _, commit := range commits {
		if tip := coveredBy[commit.Commit]; tip != "" {
			proofs = append(proofs, proof{landed: commit, OK: true, Status: covered, Reason: "part of " + tip})
			continue
		}
		found, err := l.prove(ctx, commit)
		if err != nil {
			return nil, err
		}
		if proofs = append(proofs, found); found.OK {
			parts, _ := history(ctx, found.from+".."+commit.Commit) // a shallow clone may lack the base
			for _, part := range parts {
				coveredBy[part.Commit] = commit.Commit
			}
		}
	}
	return proofs, nil
}
