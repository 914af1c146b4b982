package github

import (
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

// A host's calls name this owner and repository. The transport puts in the
// real ones, which can change under a running job.
const owner, repo = "-", "-"

// pass is what one call needs to get in.
type pass struct {
	token string
	// path is the repository's owner/name when the token was made.
	path   string
	limits *limits
	// signer, if set, authorises the call in the token's place.
	signer http.RoundTripper
	// cached marks a token that may have been revoked or outlived a transfer.
	cached bool
}

// credentials returns a pass whose token is not the rejected one.
type credentials func(ctx context.Context, rejected string) (pass, error)

func fixed(p pass) credentials {
	p.limits = &limits{}
	return func(context.Context, string) (pass, error) { return p, nil }
}

// transport authorises calls, obeys rate limits and turns every refusal into a ProviderError.
type transport struct {
	site
	credentials credentials
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Host != t.api.Host || request.URL.Scheme != t.api.Scheme {
		// Job logs redirect to a storage service, which gets no credentials.
		return classify(t.wire.RoundTrip(request))
	}
	pass, err := t.credentials(request.Context(), "")
	if err != nil {
		return nil, err
	}
	response, err := t.send(request, pass)
	// These are also how GitHub says that a token has died or the repository has moved.
	if pass.cached && (providers.Is(err, providers.Forbidden) || providers.Is(err, providers.NotFound)) {
		if pass, err = t.credentials(request.Context(), pass.token); err != nil {
			return nil, err
		}
		return t.send(request, pass)
	}
	return response, err
}

func (t transport) send(original *http.Request, pass pass) (*http.Response, error) {
	if err := pass.limits.admit(original); err != nil {
		return nil, err
	}
	request := original.Clone(original.Context())
	if original.GetBody != nil {
		request.Body, _ = original.GetBody() // Bodies are in memory.
	}
	for _, path := range []*string{&request.URL.Path, &request.URL.RawPath} {
		if rest, found := strings.CutPrefix(*path, t.api.Path+"repos/"+owner+"/"+repo); found {
			*path = t.api.Path + "repos/" + pass.path + rest
		}
	}
	if pass.token != "" {
		request.Header.Set("Authorization", "Bearer "+pass.token)
	}
	response, err := cmp.Or(pass.signer, t.wire).RoundTrip(request)
	if err == nil {
		defer response.Header.Del("X-Ratelimit-Reset") // Or go-github would keep a second, per-client limit.
	}
	answer, err := classify(response, err)
	return answer, pass.limits.observe(response, err)
}

// apiError is GitHub's own account of a refusal.
type apiError struct {
	status  int
	message string
}

func (e apiError) Error() string { return fmt.Sprintf("GitHub answered %d: %s", e.status, e.message) }

// says reports whether GitHub refused with the phrase, which is in lower case.
func says(err error, phrase string) bool {
	refused, ok := errors.AsType[apiError](err)
	return ok && strings.Contains(strings.ToLower(refused.message), phrase)
}

func classify(response *http.Response, err error) (*http.Response, error) {
	if err != nil || response.StatusCode < http.StatusBadRequest {
		return response, fail("call", err)
	}
	defer response.Body.Close()
	var body struct {
		Message string
		Errors  json.RawMessage
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&body) // A proxy's page has no message.
	message := strings.Join(append([]string{cmp.Or(body.Message, http.StatusText(response.StatusCode))}, details(body.Errors)...), ": ")
	return nil, providers.Failure("call", response, apiError{status: response.StatusCode, message: message})
}

// details reads "errors", which is a string, or a list of strings or objects.
func details(raw json.RawMessage) (found []string) {
	var text string
	var list []json.RawMessage
	var object struct{ Message, Field, Code string }
	switch {
	case json.Unmarshal(raw, &list) == nil:
		for _, item := range list {
			found = append(found, details(item)...)
		}
	case json.Unmarshal(raw, &text) == nil:
		found = []string{text}
	case json.Unmarshal(raw, &object) == nil:
		found = []string{cmp.Or(object.Message, object.Field+" "+object.Code)}
	}
	return found
}
