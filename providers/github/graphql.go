package github

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/providers"
)

// variables are those of every query here. Users' text goes in them, never in the query.
type variables struct {
	Owner  string `json:"owner,omitempty"`
	Name   string `json:"name,omitempty"`
	Number int    `json:"number,omitempty"`
	Ref    string `json:"ref,omitempty"`
	After  string `json:"after,omitempty"`
	ID     string `json:"id,omitempty"`
	Head   string `json:"head,omitempty"`
}

// graphql is for the few things that the REST API lacks. Data may be nil.
func (h *host) graphql(ctx context.Context, query string, vars variables, data any) error {
	if strings.Contains(query, "$owner") {
		pass, err := h.credentials(ctx, "")
		if err != nil {
			return err
		}
		vars.Owner, vars.Name, _ = strings.Cut(pass.path, "/")
	}
	// That is /graphql in GitHub's cloud and /api/graphql on an Enterprise Server.
	request, err := h.api.NewRequest(http.MethodPost, "../graphql", struct {
		Query     string    `json:"query"`
		Variables variables `json:"variables"`
	}{query, vars})
	if err != nil {
		return err
	}
	var reply struct {
		Data   json.RawMessage
		Errors []struct{ Type, Message string }
	}
	if _, err := h.api.Do(ctx, request, &reply); err != nil {
		return err
	}
	if len(reply.Errors) > 0 {
		first := reply.Errors[0]
		failure := &providers.ProviderError{Cause: providers.Refused, Err: apiError{status: http.StatusOK, message: first.Message}}
		switch {
		case strings.HasPrefix(first.Type, "RATE_LIMIT"):
			return limited(time.Minute, errors.New(first.Message))
		case first.Type == "NOT_FOUND":
			failure.Cause = providers.NotFound
		case first.Type == "FORBIDDEN":
			failure.Cause = providers.Forbidden
		case strings.HasPrefix(first.Message, "Something went wrong"):
			failure.Cause = providers.Unavailable
		}
		return failure
	}
	if data == nil {
		return nil
	}
	return json.Unmarshal(reply.Data, data)
}
