package github

import (
	"cmp"
	"context"
	"strconv"

	gh "github.com/google/go-github/v66/github"

	"github.com/snodo-bot/snodo-bot/providers"
)

// host is one repository.
type host struct {
	site        site
	api         *gh.Client
	credentials credentials
	// self is the account that the calls are made as.
	self func(context.Context) (providers.User, error)
	// grant is nil at the terminal, which is given none of the methods that use it.
	grant *grant
}

var (
	_ providers.CommitSigner = (*host)(nil)
	_ providers.Allowance    = (*host)(nil)
)

// Describe follows a rename or a transfer.
func (h *host) Describe(ctx context.Context) (providers.Repository, error) {
	repository, _, err := h.api.Repositories.Get(ctx, owner, repo)
	if err == nil && h.grant.id != 0 && repository.GetID() != h.grant.id {
		// A public repository has taken over the name. A new token tells where ours went.
		var stale pass
		if stale, err = h.credentials(ctx, ""); err == nil {
			_, _ = h.credentials(ctx, stale.token) // A failure recurs in the next call.
			repository, _, err = h.api.Repositories.GetByID(ctx, h.grant.id)
		}
	}
	if err != nil {
		return providers.Repository{}, fail("read the repository", err)
	}
	return h.site.repository(repository, h.grant.installation.Load()), nil
}

// ReadFile reads a file of the default branch, of at most 1 MB.
func (h *host) ReadFile(ctx context.Context, path string) ([]byte, error) {
	const op = "read the file"
	file, _, _, err := h.api.Repositories.GetContents(ctx, owner, repo, path, nil)
	if err != nil {
		return nil, fail(op, err)
	}
	if file.GetType() != "file" {
		return nil, providers.Errorf(op, providers.NotFound, "%s is not a file", path)
	}
	content, err := file.GetContent()
	if err != nil {
		return nil, providers.Errorf(op, providers.Refused, "%s is over 1 MB", path)
	}
	return []byte(content), nil
}

// GitCredentials open this repository alone.
func (h *host) GitCredentials(ctx context.Context) (user, password string, err error) {
	pass, err := h.credentials(ctx, "")
	return "x-access-token", pass.token, fail("get a token", err)
}

func (h *host) Low() bool { return h.grant.limits().low() }

// SignedCommit has GitHub make the commit: it signs those that name no author.
func (h *host) SignedCommit(ctx context.Context, tree, parent, message string) (string, error) {
	const op = "sign the commit"
	commit, _, err := h.api.Git.CreateCommit(ctx, owner, repo,
		&gh.Commit{Message: &message, Tree: &gh.Tree{SHA: &tree}, Parents: []*gh.Commit{{SHA: &parent}}}, nil)
	switch {
	case err != nil:
		return "", fail(op, err)
	case !commit.GetVerification().GetVerified():
		return "", providers.Errorf(op, providers.Unsupported, "GitHub left it unverified (%s); an Enterprise Server needs web commit signing switched on", commit.GetVerification().GetReason())
	case commit.GetTree().GetSHA() != tree:
		return "", providers.Errorf(op, providers.Refused, "GitHub committed another tree than %s", tree)
	}
	return commit.GetSHA(), nil
}

// do calls a path of the repository where go-github's method is missing, out
// of date, or goes around the HTTP client and its time-out.
func (h *host) do(ctx context.Context, method, path string, body, reply any) error {
	request, err := h.api.NewRequest(method, "repos/"+owner+"/"+repo+"/"+path, body)
	if err == nil {
		_, err = h.api.Do(ctx, request, reply)
	}
	return err
}

func (s site) repository(r *gh.Repository, installation int64) providers.Repository {
	web := s.web.String() + "/" + r.GetFullName()
	return providers.Repository{
		RepoRef:       providers.RepoRef{ID: text(r.GetID()), Path: r.GetFullName(), Installation: text(installation)},
		DefaultBranch: r.GetDefaultBranch(), WebURL: web, CloneURL: web + ".git",
	}
}

func user(u *gh.User) providers.User {
	return providers.User{ID: text(u.GetID()), Login: u.GetLogin(), Bot: u.GetType() == "Bot"}
}

func labelNames(labels []*gh.Label) (names []string) {
	for _, label := range labels {
		names = append(names, label.GetName())
	}
	return names
}

func text(id int64) string { return strconv.FormatInt(id, 10) }

// id64 reads an opaque id. Anything else is zero, which names nothing on GitHub.
func id64(id string) int64 {
	parsed, _ := strconv.ParseInt(id, 10, 64)
	return parsed
}

// number is never zero, which go-github takes to mean the whole repository.
func number(id string) int { return cmp.Or(int(id64(id)), -1) }

// optional leaves an empty string out of a request.
func optional(value string) *string {
	if value == "" {
		return nil
	}
	return &value
}
