package cmd

import (
	"context"
	"strconv"
	"strings"
)

// landed is a commit in the user's history.
type landed struct {
	Commit  string `json:"commit"`
	Subject string `json:"subject"`

	tree, message string
	parents       []string
	seconds       int64
}

// history lists what git rev-list does, each commit before its parents.
func history(ctx context.Context, revisions string, options ...string) (commits []landed, err error) {
	args := append([]string{"rev-list", "--topo-order", "--no-commit-header", "--format=%x00%ct %H %T %P%n%B"}, options...)
	listing, err := git(ctx, append(args, "--end-of-options", revisions, "--")...)
	for _, entry := range strings.Split(listing, "\x00")[1:] {
		header, message, _ := strings.Cut(entry, "\n")
		fields := strings.Fields(header)
		commit := landed{Commit: fields[1], tree: fields[2], parents: fields[3:], message: strings.TrimSpace(message)}
		commit.seconds, _ = strconv.ParseInt(fields[0], 10, 64)
		commit.Subject, _, _ = strings.Cut(commit.message, "\n")
		commits = append(commits, commit)
	}
	return commits, err
}
