package web

import (
	"crypto/ed25519"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/audit"
	"github.com/snodo-bot/snodo-bot/server/store"
)

// runDetail is all that is served of a run. The stored request is not part of it.
type runDetail struct {
	store.Summary
	Record     *engine.Record `json:"record"`
	HasReceipt bool           `json:"has_receipt"`
}

func detailOf(run *store.Run) runDetail {
	return runDetail{run.Summary(), &run.Record, len(run.Receipt) > 0}
}

func (w *site) listRuns(c echo.Context) error {
	filter, err := w.filterOf(c)
	if err != nil {
		return err
	}
	list, err := w.list(c, filter)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, list)
}

func (w *site) getRun(c echo.Context) error {
	run, err := w.visibleRun(c)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, detailOf(run))
}

func (w *site) getReceipt(c echo.Context) error {
	run, err := w.visibleRun(c)
	if err != nil {
		return err
	}
	if len(run.Receipt) == 0 {
		return echo.NewHTTPError(http.StatusNotFound, "This run has no receipt: only a commit that was delivered or reviewed gets one.")
	}
	return c.JSONBlob(http.StatusOK, run.Receipt)
}

// getAudit serves the whole chain of the run's repository, since a part of one proves nothing.
func (w *site) getAudit(c echo.Context) error {
	run, err := w.visibleRun(c)
	if err != nil {
		return err
	}
	ctx := c.Request().Context()
	project, err := w.Store.AuditProject(ctx, run.ID)
	if err != nil {
		return err
	} else if project == "" {
		return echo.NewHTTPError(http.StatusNotFound, "This run has no audit entries. They are added when its loop ends.")
	}
	if !viewerOf(c).Operator {
		if shared, err := w.Store.AuditIsShared(ctx, project, run); err != nil {
			return err
		} else if shared {
			return echo.NewHTTPError(http.StatusForbidden, "This chain also covers another repository that had the same name. Ask the operator for it.")
		}
	}
	c.Response().Header().Set(echo.HeaderContentType, "application/x-ndjson")
	c.Response().Header().Set(echo.HeaderContentDisposition, `attachment; filename="audit.jsonl"`)
	if err := w.Store.ExportAudit(ctx, project, c.Response()); err != nil {
		// A chain that merely stopped short would verify, so the download must fail.
		w.Log.Warn().Err(err).Str("run", run.ID).Msg("could not send an audit chain")
		panic(http.ErrAbortHandler)
	}
	return nil
}

func (w *site) publicKeys(c echo.Context) error {
	keys, err := w.Store.SigningKeys(c.Request().Context())
	if err != nil {
		return err
	}
	public := make([]ed25519.PublicKey, len(keys))
	for i, key := range keys {
		public[i] = key.Public().(ed25519.PublicKey)
	}
	return c.Blob(http.StatusOK, "application/x-pem-file", audit.EncodePublicKeys(public...))
}
