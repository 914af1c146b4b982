package gitea

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/snodo-bot/snodo-bot/providers"
)

// api sends the SDK's types to Gitea. The SDK's own client will not do: it has
// one context for all calls, cannot decode a timeline, and drops the reason
// for a refused merge.
type api struct {
	root, token string
	client      *http.Client
}

// caller is the whole API, or the part of it under one repository.
type caller interface {
	// call sends in as JSON. It decodes the answer into out, or copies it if out is a writer.
	call(ctx context.Context, op, method, path string, in, out any) error
}

func (a api) call(ctx context.Context, op, method, path string, in, out any) error {
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return providers.Errorf(op, providers.Refused, "%w", err)
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, a.root+"/api/v1"+path, &body)
	if err != nil {
		return providers.Errorf(op, providers.Refused, "%w", err)
	}
	request.Header.Set("Authorization", "Bearer "+a.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := a.client.Do(request)
	if err != nil {
		return providers.Failure(op, response, err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		var refusal struct{ Message string }
		_ = json.NewDecoder(response.Body).Decode(&refusal) // a proxy's page leaves the status to speak
		return providers.Failure(op, response, errors.New(cmp.Or(refusal.Message, response.Status)))
	}
	if writer, raw := out.(io.Writer); raw {
		_, err = io.Copy(writer, response.Body)
	} else if out != nil {
		err = json.NewDecoder(response.Body).Decode(out)
	}
	return providers.Failure(op, nil, err)
}

func get[T any](ctx context.Context, from caller, op, path string) (value T, err error) {
	err = from.call(ctx, op, http.MethodGet, path, nil, &value)
	return value, err
}

// list reads every page of a list.
func list[T any](ctx context.Context, from caller, op, path string) ([]T, error) {
	return pages(path, func(page string) ([]T, error) { return get[[]T](ctx, from, op, page) })
}

// pages stops at a page with fewer than ten items rather than one with fewer
// than it asked for, since an administrator can lower the limit.
func pages[T any](path string, read func(path string) ([]T, error)) (all []T, err error) {
	separator := "?"
	if strings.Contains(path, "?") {
		separator = "&"
	}
	for number := 1; ; number++ {
		page, err := read(fmt.Sprintf("%s%slimit=50&page=%d", path, separator, number))
		if all = append(all, page...); err != nil || len(page) < 10 {
			return all, err
		}
	}
}
