package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

const maxCommits = 100

func show(ctx context.Context, r request) (string, error) {
	then, err := r.Workspace.At(ctx, cmp.Or(r.Ref, "HEAD"))
	if err != nil {
		return "", err
	}
	return readText(then, r.Path)
}

func log(ctx context.Context, r request) (string, error) {
	commits, err := r.Workspace.Log(ctx, min(cmp.Or(max(r.N, 0), 5), maxCommits))
	if err != nil {
		return "", broken(err)
	}
	var text strings.Builder
	for _, commit := range commits {
		fmt.Fprintf(&text, "%s %s %s: %s\n", commit.ID, commit.Time.Format(time.DateOnly), commit.Author, commit.Subject)
	}
	return text.String(), nil
}

func diff(ctx context.Context, r request) (string, error) {
	if len(r.Change) == 0 {
		return "", errors.New("there is no diff before the work is done")
	}
	from, errFrom := r.Workspace.At(ctx, r.Ref1)
	to, errTo := r.Workspace.At(ctx, cmp.Or(r.Ref2, "HEAD"))
	if err := cmp.Or(errFrom, errTo); err != nil {
		return "", err
	}
	// HEAD~n counts from here, and would mean another commit from ref2.
	commits, err := from.Log(ctx, 1)
	if err != nil || len(commits) == 0 {
		return "", broken(err)
	}
	change, err := to.DiffFrom(ctx, commits[0].ID)
	return change.String(), err
}
