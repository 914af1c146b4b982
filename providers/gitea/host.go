package gitea

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/internal/selfhosted"
)

// host is one repository. Gitea's calls take its name, which can change or pass
// to another repository, so the name is looked up by id and trusted briefly.
type host struct {
	conn  *Connection
	ref   providers.RepoRef
	found atomic.Pointer[sighting]
}

type sighting struct {
	path string
	at   time.Time
}

const nameLifetime = 30 * time.Second

func (h *host) call(ctx context.Context, op, method, path string, in, out any) error {
	if found := h.found.Load(); found != nil && time.Since(found.at) < nameLifetime {
		if err := h.conn.api.call(ctx, op, method, found.path+path, in, out); !errors.Is(err, selfhosted.ErrMoved) {
			return err
		}
	}
	repo, err := h.repository(ctx)
	if err != nil {
		return err
	}
	return h.conn.api.call(ctx, op, method, repoRoute(repo.FullName)+path, in, out)
}

func (h *host) repository(ctx context.Context) (sdk.Repository, error) {
	path := selfhosted.Route("/repositories/%s", h.ref.ID)
	if h.ref.ID == "" {
		path = repoRoute(h.ref.Path)
	}
	repo, err := get[sdk.Repository](ctx, h.conn.api, "find "+h.ref.Path, path)
	if err == nil {
		h.found.Store(&sighting{repoRoute(repo.FullName), time.Now()})
	}
	return repo, err
}

func repoRoute(fullName string) string {
	owner, name, _ := strings.Cut(fullName, "/")
	return selfhosted.Route("/repos/%s/%s", owner, name)
}

func (h *host) Describe(ctx context.Context) (providers.Repository, error) {
	repo, err := h.repository(ctx)
	return h.conn.describe(repo), err
}

func (c *Connection) describe(repo sdk.Repository) providers.Repository {
	web := c.api.root + "/" + repo.FullName
	return providers.Repository{
		RepoRef:       providers.RepoRef{ID: decimal(repo.ID), Path: repo.FullName},
		DefaultBranch: repo.DefaultBranch, WebURL: web, CloneURL: web + ".git",
	}
}

// GitCredentials names any user, since Gitea goes by the token.
func (h *host) GitCredentials(context.Context) (user, password string, err error) {
	return providers.Name, h.conn.api.token, nil
}

// ReadFile names the branch, or Gitea would take the start of the path for one.
func (h *host) ReadFile(ctx context.Context, path string) ([]byte, error) {
	repo, err := h.repository(ctx)
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	err = h.call(ctx, "read "+path, http.MethodGet, selfhosted.Route("/raw/%s?ref=", path)+url.QueryEscape(repo.DefaultBranch), nil, &file)
	return file.Bytes(), err
}
