package gitlab

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	sdk "github.com/xanzy/go-gitlab"

	"github.com/snodo-bot/snodo-bot/providers"
)

// api is the part of GitLab's API under a path. Calls go by path because the
// SDK has separate methods and types for issues and for merge requests.
type api struct {
	client *sdk.Client //nolint:staticcheck // the module is frozen; its successor differs by the import
	prefix string
}

// graphQL is the path of GitLab's other API, from the root of this one.
const graphQL = "../graphql"

// markdown is the type of every text that is sent. GitLab would run a line such
// as /merge with the bot's rights, so each is moved off the margin.
type markdown string

var quickAction = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^/\pL`) })

func (m markdown) MarshalJSON() ([]byte, error) {
	// GitLab drops carriage returns before it looks.
	return json.Marshal(quickAction().ReplaceAllString(strings.ReplaceAll(string(m), "\r", ""), " $0"))
}

// send decodes the answer into out, or copies it if out is a writer.
func (a api) send(ctx context.Context, op, method, path string, in, out any) (nextPage int, err error) {
	path, query, _ := strings.Cut(a.prefix+path, "?")
	request, err := a.client.NewRequest(method, path, in, []sdk.RequestOptionFunc{sdk.WithContext(ctx)})
	if err != nil {
		return 0, &providers.ProviderError{Op: op, Cause: providers.Refused, Err: err}
	}
	if request.URL.RawQuery = query; path == graphQL {
		request.URL = request.URL.JoinPath() // resolves the dots
	}
	response, err := a.client.Do(request, out)
	if response == nil {
		return 0, providers.Failure(op, nil, err)
	}
	if refusal, ok := errors.AsType[*sdk.ErrorResponse](err); ok {
		if err = errors.New(response.Status); json.Valid(refusal.Body) { // not a proxy's page
			err = errors.New(refusal.Message)
		}
	}
	err = providers.Failure(op, response.Response, err)
	if limit, ok := errors.AsType[*providers.ProviderError](err); ok && limit.Cause == providers.RateLimited && response.Header.Get("Retry-After") == "" {
		if reset, err := strconv.ParseInt(response.Header.Get("RateLimit-Reset"), 10, 64); err == nil {
			limit.RetryAfter = max(time.Until(time.Unix(reset, 0)), time.Second)
		}
	}
	return response.NextPage, err
}

func (a api) call(ctx context.Context, op, method, path string, in, out any) error {
	_, err := a.send(ctx, op, method, path, in, out)
	return err
}

func get[T any](ctx context.Context, from api, op, path string) (value T, err error) {
	err = from.call(ctx, op, http.MethodGet, path, nil, &value)
	return value, err
}

// list reads every page of a list.
func list[T any](ctx context.Context, from api, op, path string) (all []T, err error) {
	separator := "?"
	if strings.Contains(path, "?") {
		separator = "&"
	}
	for number := 1; number != 0; {
		var page []T
		if number, err = from.send(ctx, op, http.MethodGet, path+separator+"per_page=100&page="+strconv.Itoa(number), nil, &page); err != nil {
			return nil, err
		}
		all = append(all, page...)
	}
	return all, nil
}

// unless drops an error with the given cause.
func unless(cause providers.Cause, err error) error {
	if providers.Is(err, cause) {
		return nil
	}
	return err
}

// notYet asks the caller to come back once GitLab has done something in the background.
func notYet(op, why string, wait time.Duration) error {
	return &providers.ProviderError{Op: op, Cause: providers.Unavailable, RetryAfter: wait, Err: errors.New(why)}
}
