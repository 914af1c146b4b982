package web

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/labstack/echo/v4"
	"golang.org/x/sync/errgroup"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/server/store"
)

const (
	// A refusal is kept longer than a grant: it is safe to keep, and anyone with
	// an account on the host can make the bot ask.
	keepGrant   = time.Minute
	keepRefusal = 5 * time.Minute
	keepDoubt   = 10 * time.Second
)

// accessCache holds a func() bool for each accessKey, so that requests that
// come together share one question to the host.
type accessCache struct{ sync.Map }

type accessKey struct {
	viewer
	repo providers.RepoRef
}

// errHidden is the same for what does not exist and for what the viewer may not see.
func errHidden() error {
	return echo.NewHTTPError(http.StatusNotFound, "There is no such thing, or the host did not confirm that you can write to its repository.")
}

// sees reports whether the viewer may see the repository that a run is in.
func (w *site) sees(who viewer, run store.Summary) bool {
	connection := w.Live().Connections[run.Host]
	if who.Operator || who.Host != run.Host || connection == nil {
		return who.Operator
	}
	key := accessKey{who, providers.RepoRef{ID: run.RepoID, Path: run.Repo}}
	answer, _ := w.access.LoadOrStore(key, sync.OnceValue(func() bool {
		writer, err := canWrite(connection.Open(key.repo), key)
		keep := keepRefusal
		if writer {
			keep = keepGrant
		} else if err != nil && !providers.Is(err, providers.NotFound) {
			keep = keepDoubt
			w.Log.Warn().Err(err).Str("repo", run.Repo).Str("person", who.User.Login).Msg("could not check access to the dashboard")
		}
		time.AfterFunc(keep, func() { w.access.Delete(key) })
		return writer
	}))
	return answer.(func() bool)()
}

// canWrite also makes sure that the path still leads to the same repository.
func canWrite(host providers.Host, key accessKey) (bool, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	if writer, err := host.CanWrite(ctx, key.User); !writer || err != nil {
		return false, err
	}
	now, err := host.Describe(ctx)
	return err == nil && now.ID == key.repo.ID, err
}

// visibleRepos returns the latest run of each repository that the viewer may
// see. A host, or a repository's id or path, narrows it.
func (w *site) visibleRepos(c echo.Context, host, repo string) (repos []store.Tally, err error) {
	for _, each := range w.Live().Config.Hosts {
		latest, err := w.Store.LatestRuns(c.Request().Context(), each.Kind.Name)
		if err != nil {
			return nil, err
		}
		repos = append(repos, latest...)
	}
	repos = slices.DeleteFunc(repos, func(r store.Tally) bool {
		return host != "" && r.Host != host || repo != "" && r.RepoID != repo && r.Repo != repo
	})
	who := viewerOf(c)
	var questions errgroup.Group
	questions.SetLimit(8)
	for i := range repos {
		questions.Go(func() error {
			if !w.sees(who, repos[i].Summary) {
				repos[i] = store.Tally{}
			}
			return nil
		})
	}
	err = questions.Wait()
	return slices.DeleteFunc(repos, func(r store.Tally) bool { return r.ID == "" }), err
}

// visibleRun returns the run that the route names.
func (w *site) visibleRun(c echo.Context) (*store.Run, error) {
	ctx := c.Request().Context()
	run, err := w.Store.Run(ctx, c.Param("id"))
	if errors.Is(err, store.ErrNotFound) {
		return nil, errHidden()
	} else if err != nil {
		return nil, err
	}
	// The latest run knows the repository by its present name.
	latest, err := w.Store.Tallies(ctx, store.Filter{Host: run.Host, RepoID: run.Repo.ID, Limit: 1})
	if err != nil {
		return nil, err
	}
	if !w.sees(viewerOf(c), latest[0].Summary) {
		return nil, errHidden()
	}
	return run, nil
}
