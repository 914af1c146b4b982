package web

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/server"
	"github.com/snodo-bot/snodo-bot/server/config"
	"github.com/snodo-bot/snodo-bot/server/store"
)

type setupStep struct {
	Name string
	Done bool
}

type setupView struct {
	Step, Notice, Problem string
	Steps                 []setupStep
	Config                *config.Config
	// Form is what was just posted, so that a mistake does not empty the fields.
	Form func(name string) string
	// Origin is where the browser is. Handover leads to the public URL, if that is elsewhere.
	Origin, Handover string

	Hosts        []config.HostKind
	Apps         map[string]AppFlow
	Repositories []choice
	Templates    []string

	Deliveries []server.Delivery
	Delivered  bool
	// AdminToken is shown only if setup made it.
	AdminToken string
}

func (w *site) steps(saved map[string]string) []setupStep {
	settings := w.Live().Config
	return []setupStep{
		{"address", settings.PublicURL != "" && settings.AdminToken != ""},
		{"host", len(settings.Hosts) > 0},
		{"model", settings.Getenv("SNODO_MODEL") != ""},
		{"repositories", saved[installedMark] != ""},
		{"checklist", false},
	}
}

func (w *site) setupPage(c echo.Context) error {
	return w.showSetup(c, http.StatusOK, setupView{Step: c.QueryParam("step")})
}

// showSetup shows the step that the view names, but none past the first that is not done.
func (w *site) showSetup(c echo.Context, status int, view setupView) error {
	ctx := c.Request().Context()
	saved, err := w.Store.Settings(ctx)
	if err != nil {
		return err
	}
	view.Steps, view.Config, view.Form = w.steps(saved), w.Live().Config, c.Request().PostFormValue
	view.Step = view.Steps[slices.IndexFunc(view.Steps, func(s setupStep) bool { return !s.Done || s.Name == view.Step })].Name
	view.Origin = c.Scheme() + "://" + c.Request().Host
	if public := w.publicURL(); public != "" && !strings.Contains(public+"/", "://"+c.Request().Host+"/") {
		view.Handover = w.linkAt(public)
	}
	switch view.Step {
	case "host":
		view.Hosts, view.Apps = w.options.Hosts, w.options.Apps
	case "repositories":
		view.Templates = protocol.TemplateNames()
		if view.Repositories, err = w.choices(ctx); err != nil {
			view.Problem = cmp.Or(view.Problem, w.Redactor.String(err.Error()))
		}
	case "checklist":
		// Another node may have had the delivery, and then a run is the proof.
		runs, err := w.Store.Tallies(ctx, store.Filter{Limit: 1})
		if err != nil {
			return err
		}
		view.Deliveries = w.Deliveries()
		view.Delivered = len(runs) > 0 || slices.ContainsFunc(view.Deliveries, func(d server.Delivery) bool { return d.Status < http.StatusMultipleChoices })
		if token := saved["SNODO_ADMIN_TOKEN"]; w.IsAdminToken(token) {
			view.AdminToken = token
		}
	}
	return w.render(c, status, "setup", "Setup", view)
}
