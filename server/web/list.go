package web

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"

	"github.com/labstack/echo/v4"

	"github.com/snodo-bot/snodo-bot/server/store"
)

const maxPage = 200

// runList is one page of runs.
type runList struct {
	Runs []store.Summary `json:"runs"`
	// Next is the "before" of the following page.
	Next string `json:"next,omitempty"`
}

func states() []store.State {
	return []store.State{store.Waiting, store.Running, store.Queued, store.Done}
}

// filterOf reads a list's query, and confines it to what the viewer may see.
// It returns nil if that is nothing.
func (w *site) filterOf(c echo.Context) (*store.Filter, error) {
	limit, err := strconv.Atoi(cmp.Or(c.QueryParam("limit"), "50"))
	if err != nil || limit < 1 || limit > maxPage {
		return nil, echo.NewHTTPError(http.StatusBadRequest, "The limit must be a number from 1 to "+strconv.Itoa(maxPage)+".")
	}
	filter := &store.Filter{Host: c.QueryParam("host"), Before: c.QueryParam("before"), Limit: limit}
	if state := store.State(c.QueryParam("state")); slices.Contains(states(), state) {
		filter.States = []store.State{state}
	} else if state != "" {
		return nil, echo.NewHTTPError(http.StatusBadRequest, "The state must be waiting, running, queued or done.")
	}
	if viewerOf(c).Operator && c.QueryParam("repo") == "" {
		return filter, nil
	}
	repos, err := w.visibleRepos(c, filter.Host, c.QueryParam("repo"))
	if len(repos) == 0 {
		return nil, err
	}
	filter.Host = repos[0].Host
	for _, repo := range repos {
		if repo.Host == filter.Host {
			filter.RepoIDs = append(filter.RepoIDs, repo.RepoID)
		}
	}
	return filter, nil
}

func (w *site) list(c echo.Context, filter *store.Filter) (runList, error) {
	list := runList{Runs: []store.Summary{}}
	if filter == nil {
		return list, nil
	}
	oneMore := *filter
	oneMore.Limit++
	found, err := w.Store.Tallies(c.Request().Context(), oneMore)
	if len(found) > filter.Limit {
		found, list.Next = found[:filter.Limit], found[filter.Limit-1].ID
	}
	for _, run := range found {
		list.Runs = append(list.Runs, run.Summary)
	}
	return list, err
}
