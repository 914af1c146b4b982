package gitlab

import (
	"bytes"
	"context"
	"net/http"
	"net/url"
	"strconv"

	sdk "github.com/xanzy/go-gitlab"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/internal/selfhosted"
)

// host is one project, addressed by its id where that is known.
type host struct {
	conn *Connection
	ref  providers.RepoRef
	api  api
}

func (h *host) project(ctx context.Context) (sdk.Project, error) {
	return get[sdk.Project](ctx, h.api, "find "+h.ref.Path, "")
}

func (h *host) Describe(ctx context.Context) (providers.Repository, error) {
	project, err := h.project(ctx)
	return h.conn.describe(project), err
}

func (c *Connection) describe(project sdk.Project) providers.Repository {
	web := c.account.URL + "/" + project.PathWithNamespace
	return providers.Repository{
		RepoRef:       providers.RepoRef{ID: strconv.Itoa(project.ID), Path: project.PathWithNamespace},
		DefaultBranch: project.DefaultBranch, WebURL: web, CloneURL: web + ".git",
	}
}

func (h *host) GitCredentials(context.Context) (user, password string, err error) {
	return "oauth2", h.conn.account.Token, nil
}

func (h *host) ReadFile(ctx context.Context, path string) ([]byte, error) {
	return h.readFile(ctx, path, "HEAD")
}

func (h *host) readFile(ctx context.Context, path, ref string) ([]byte, error) {
	var file bytes.Buffer
	err := h.api.call(ctx, "read "+path, http.MethodGet, selfhosted.Route("/repository/files/%s/raw?ref=", path)+url.QueryEscape(ref), nil, &file)
	return file.Bytes(), err
}
