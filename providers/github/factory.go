package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/snodo-bot/snodo-bot/providers"
)

// Factory makes the terminal's provider from GITHUB_TOKEN and, for an
// Enterprise Server, GITHUB_URL.
type Factory struct{}

// terminal is the part of a host that works with a person's token.
type terminal interface {
	providers.CodeHostProvider
	providers.Issues
	providers.ChangeRequests
	providers.Permissions
	providers.InlineReviews
}

// ClaimsRemote claims github.com and the host of GITHUB_URL.
func (Factory) ClaimsRemote(ctx context.Context, project providers.Project) bool {
	named, _ := providers.ParseRemote(project.Getenv("GITHUB_URL"))
	return providers.Hosts{publicHost, "ssh." + publicHost, named.Host}.ClaimsRemote(ctx, project)
}

// New honours the metadata keys github_repo and github_token. Neither chooses
// where the token goes.
func (Factory) New(_ context.Context, project providers.Project) (providers.CodeHostProvider, error) {
	remote, _ := providers.ParseRemote(project.Remote)
	site, err := newSite(providers.Account{URL: rootOf(remote, project.Getenv("GITHUB_URL"))})
	if err != nil {
		return nil, fmt.Errorf("GITHUB_URL: %w", err)
	}
	path := remote.Path
	if strings.Count(path, "/") > 1 {
		path = strings.TrimPrefix("/"+path, site.web.Path+"/")
	}
	path = cmp.Or(project.Metadata["github_repo"], path)
	if !regexp.MustCompile(`^\w[\w.-]*/\.*[\w-][\w.-]*$`).MatchString(path) {
		return nil, fmt.Errorf("%q is no GitHub repository; set metadata.github_repo to owner/name", path)
	}
	token := strings.TrimSpace(cmp.Or(project.Metadata["github_token"], project.Getenv("GITHUB_TOKEN")))
	if token == "" {
		return nil, errors.New("set GITHUB_TOKEN to a token that can write to " + path)
	}
	credentials := fixed(pass{token: token, path: path})
	api := site.client(credentials)
	self := func(ctx context.Context) (providers.User, error) { return whoIs(ctx, api) }
	return struct{ terminal }{&host{site: site, api: api, credentials: credentials, self: self}}, nil
}

// rootOf is the remote's own host, unless the user's environment names another.
func rootOf(remote providers.Remote, named string) string {
	switch {
	case strings.TrimPrefix(remote.Host, "ssh.") == publicHost:
		return ""
	case named != "" || remote.Host == "":
		return named
	}
	return remote.Origin()
}
