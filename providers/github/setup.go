package github

import (
	"cmp"
	"context"

	gh "github.com/google/go-github/v66/github"

	"github.com/snodo-bot/snodo-bot/providers"
)

// ListRepositories lists those of every installation.
func (c *Connection) ListRepositories(ctx context.Context) (repositories []providers.Repository, err error) {
	const op = "list repositories"
	installations, err := c.installations(ctx)
	for _, installation := range installations {
		reader := c.reader(installation)
		found, err := everyPage(func(page gh.ListOptions) ([]*gh.Repository, *gh.Response, error) {
			list, response, err := reader.Apps.ListRepos(ctx, &page)
			return cmp.Or(list, &gh.ListRepositories{}).Repositories, response, err
		})
		if err != nil {
			return nil, fail(op, err)
		}
		for _, repository := range found {
			repositories = append(repositories, c.site.repository(repository, installation))
		}
	}
	return repositories, fail(op, err)
}

// Install makes the label. The App's one webhook serves every repository.
func (c *Connection) Install(ctx context.Context, ref providers.RepoRef, _, _ string) error {
	_, _, err := c.open(ref).api.Issues.CreateLabel(ctx, owner, repo,
		&gh.Label{Name: new(providers.Name), Color: new("5b5bd6"), Description: new("Ask snodo-bot to work on this")})
	if says(err, "already_exists") {
		return nil
	}
	return fail("make the label", err)
}

// OAuth needs no scope: the bot only learns who the person is.
func (c *Connection) OAuth() providers.OAuthEndpoints {
	root := c.site.web.String() + "/login/oauth/"
	return providers.OAuthEndpoints{AuthURL: root + "authorize", TokenURL: root + "access_token"}
}

// WhoIs returns the owner of a person's token.
func (c *Connection) WhoIs(ctx context.Context, accessToken string) (providers.User, error) {
	return whoIs(ctx, c.site.client(fixed(pass{token: accessToken})))
}

func whoIs(ctx context.Context, api *gh.Client) (providers.User, error) {
	person, _, err := api.Users.Get(ctx, "")
	if err != nil {
		return providers.User{}, fail("read the token's owner", err)
	}
	return user(person), nil
}
