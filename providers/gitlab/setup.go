package gitlab

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	sdk "github.com/xanzy/go-gitlab"

	"github.com/snodo-bot/snodo-bot/providers"
)

// ListRepositories lists the projects of which the bot is a member.
func (c *Connection) ListRepositories(ctx context.Context) (repos []providers.Repository, err error) {
	projects, err := list[sdk.Project](ctx, c.api, "list projects", "projects?membership=true&simple=true&archived=false&order_by=id&sort=asc")
	for _, project := range projects {
		repos = append(repos, c.describe(project))
	}
	return repos, err
}

// Install makes the label, and makes or updates the webhook. A secret that
// starts with whsec_ becomes its signing token.
func (c *Connection) Install(ctx context.Context, repo providers.RepoRef, webhookURL, secret string) error {
	const op = "install the webhook (which takes the Maintainer role)"
	project := c.open(repo).api
	label := sdk.CreateLabelOptions{Name: new(providers.Name), Color: new("#1f7a6d")}
	if err := unless(providers.Conflict, project.call(ctx, "make the label", http.MethodPost, "/labels", label, nil)); err != nil {
		return err
	}
	hooks, err := list[sdk.ProjectHook](ctx, project, op, "/hooks")
	if err != nil {
		return err
	}
	method, path := http.MethodPost, "/hooks"
	for _, hook := range hooks {
		if hook.URL == webhookURL {
			method, path = http.MethodPut, "/hooks/"+strconv.Itoa(hook.ID)
		}
	}
	on := new(true)
	hook := struct {
		sdk.AddProjectHookOptions
		SigningToken string `json:"signing_token,omitempty"`
	}{AddProjectHookOptions: sdk.AddProjectHookOptions{
		URL: &webhookURL, PushEvents: new(false), IssuesEvents: on, ConfidentialIssuesEvents: on,
		NoteEvents: on, ConfidentialNoteEvents: on, MergeRequestsEvents: on, JobEvents: on, PipelineEvents: on,
	}}
	if strings.HasPrefix(secret, "whsec_") {
		hook.SigningToken = secret
	} else {
		hook.Token = &secret
	}
	return project.call(ctx, op, method, path, hook, nil)
}

// OAuth asks only to know who the person is.
func (c *Connection) OAuth() providers.OAuthEndpoints {
	return providers.OAuthEndpoints{AuthURL: c.account.URL + "/oauth/authorize", TokenURL: c.account.URL + "/oauth/token", Scopes: []string{"read_user"}}
}

// WhoIs returns the owner of an OAuth access token.
func (c *Connection) WhoIs(ctx context.Context, accessToken string) (providers.User, error) {
	theirs, err := Connect(providers.Account{URL: c.account.URL, Token: accessToken, HTTP: c.account.HTTP})
	if err != nil {
		return providers.User{}, &providers.ProviderError{Op: "sign in", Cause: providers.Forbidden, Err: err}
	}
	person, err := theirs.Identity(ctx)
	return person.User, providers.Failure("sign in", nil, err)
}
