package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/snodo-bot/snodo-bot/engine/audit"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/providers"
)

const fetchReceipts = "git fetch origin '+refs/snodo/receipts/*:refs/snodo/receipts/*'"

func (p *program) verifyCommand() *cobra.Command {
	var key, chain, repository string
	command := &cobra.Command{
		Use:   "verify [COMMIT | FROM..TO]",
		Short: "Check a commit's signed receipt, or an audit log, offline",
		Long: "Check the signed receipt of a commit (HEAD by default), or list the commits in a range that have none.\n\n" +
			"Exit codes: 0 verified, 1 not verified.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			switch {
			case chain != "" && key == "" && len(args) == 0:
				return p.verifyChain(chain)
			case chain != "" || key == "":
				return errors.New("give either --key FILE, with what the server's /api/v1/key returns, or --audit FILE alone")
			}
			return p.verify(command.Context(), append(args, "HEAD")[0], key, repository)
		},
	}
	command.Flags().StringVar(&key, "key", "", "the `file` of the server's public keys, from /api/v1/key")
	command.Flags().StringVar(&repository, "repository", "", "the `owner/repo` that receipts must be for, if not origin's")
	command.Flags().StringVar(&chain, "audit", "", "check the hash chain of this audit log `file`")
	return command
}

type verification struct {
	OK      bool    `json:"ok"`
	Commits []proof `json:"commits"`
}

func (p *program) verify(ctx context.Context, revisions, keyFile, repository string) error {
	pem, err := os.ReadFile(keyFile)
	if err != nil {
		return err
	}
	keys, err := audit.ParsePublicKeys(pem)
	if err != nil {
		return fmt.Errorf("%s: %w", keyFile, err)
	}
	pr, err := p.openProject(ctx)
	if err != nil {
		return err
	}
	defer pr.close()
	origin, _ := providers.ParseRemote(remote(ctx, nil))
	receipts, err := readLedger(ctx, pr.repo, keys, cmp.Or(repository, origin.Path))
	if err != nil {
		return err
	}
	if len(receipts.byCommit)+len(receipts.refused) == 0 {
		return errors.New("this clone has no receipts; get them with: " + fetchReceipts)
	}
	isRange, depth := strings.Contains(revisions, ".."), "--max-count=-1"
	if !isRange {
		if revisions, err = pr.commit(ctx, revisions); err != nil {
			return err
		}
		depth = "--max-count=1"
	}
	commits, err := history(ctx, revisions, depth)
	if err != nil {
		return err
	}
	proofs, err := receipts.proveAll(ctx, commits)
	if err != nil {
		return err
	}
	ok := !slices.ContainsFunc(proofs, func(p proof) bool { return !p.OK })
	return p.finish(verification{ok, proofs}, proofText(proofs, isRange), exitUnless(ok))
}

// proofText leaves out of a range the commits that there is nothing to say about.
func proofText(proofs []proof, isRange bool) (text string) {
	var failed int
	for _, found := range proofs {
		if !found.OK {
			failed++
		} else if isRange && found.Status != sameChange && found.Status != cleanMerge {
			continue
		}
		text += fmt.Sprintf("%.10s  %s  %s\n", found.Commit, found.Status, report.Clip(found.Subject, 72))
		if found.Reason != "" {
			text += "  " + found.Reason + "\n"
		} else if found.Receipt != nil && !isRange {
			text += report.ReceiptText(found.Receipt)
		}
	}
	if isRange {
		text += fmt.Sprintf("%d of %s without a passing receipt.\n", failed, report.Count(len(proofs), "commit"))
	}
	if slices.ContainsFunc(proofs, func(p proof) bool { return p.Status == missing }) {
		text += "Newer receipts come with: " + fetchReceipts + "\n"
	}
	return text
}

type intactChain struct {
	OK      bool   `json:"ok"`
	Entries int64  `json:"entries"`
	Head    string `json:"head"`
}

func (p *program) verifyChain(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	last, err := audit.Verify(file)
	if err != nil || last == nil {
		return fmt.Errorf("%s: %w", path, cmp.Or(err, errors.New("it holds no entries")))
	}
	chain := intactChain{true, last.Sequence + 1, last.EventHash}
	return p.print(chain, fmt.Sprintf("%s is intact: %s, ending in %s\n", path, report.Count(int(chain.Entries), "event"), chain.Head))
}
