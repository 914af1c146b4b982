package web

import (
	"cmp"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/snodo-bot/snodo-bot/server/store"
)

// maxWaiting is how many waiting runs head the list.
const maxWaiting = 10

func (w *site) runsPage(c echo.Context) error {
	filter, err := w.filterOf(c)
	if err != nil {
		return err
	}
	view := struct {
		Host, Repo, State string
		States            []store.State
		Waiting, All      runList
	}{Host: c.QueryParam("host"), Repo: c.QueryParam("repo"), State: c.QueryParam("state"), States: states()}
	if view.All, err = w.list(c, filter); err != nil {
		return err
	}
	if filter != nil && filter.Before == "" && filter.States == nil {
		filter.States, filter.Outcome, filter.Limit = []store.State{store.Waiting}, "escalated", maxWaiting
		if view.Waiting, err = w.list(c, filter); err != nil {
			return err
		}
	}
	return w.render(c, http.StatusOK, "runs", "Runs", view)
}

func (w *site) runPage(c echo.Context) error {
	run, err := w.visibleRun(c)
	if err != nil {
		return err
	}
	return w.render(c, http.StatusOK, "run", cmp.Or(run.Title, run.Kind), detailOf(run))
}

func (w *site) reposPage(c echo.Context) error {
	repos, err := w.visibleRepos(c, "", "")
	if err != nil {
		return err
	}
	return w.render(c, http.StatusOK, "repos", "Repositories", repos)
}

func (w *site) repoPage(c echo.Context) error {
	repos, err := w.visibleRepos(c, c.Param("host"), c.Param("repo"))
	if len(repos) == 0 {
		return cmp.Or(err, errHidden())
	}
	repo := repos[0]
	runs, err := w.Store.Tallies(c.Request().Context(), store.Filter{Host: repo.Host, RepoID: repo.RepoID, Limit: maxCounted})
	if err != nil {
		return err
	}
	return w.render(c, http.StatusOK, "repo", repo.Repo, struct {
		Latest store.Tally
		statistics
	}{repo, count(runs, time.Now())})
}

func (w *site) deliveriesPage(c echo.Context) error {
	if !viewerOf(c).Operator {
		return echo.NewHTTPError(http.StatusForbidden, "Deliveries are for the operator, who signs in with the admin token.")
	}
	return w.render(c, http.StatusOK, "deliveries", "Deliveries", w.Deliveries())
}
