package github_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/internal/testenv"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/github/githubtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest"
)

// TestSlowOpenAPI keeps the provider and the double from agreeing on a mistake:
// all that passes between them must fit GitHub's own description.
func TestSlowOpenAPI(t *testing.T) {
	testenv.Slow(t)
	rest, hooks := readDescription(t, "openapi"), readDescription(t, "openapi-webhooks")

	var mu sync.Mutex
	var exchanges []exchange
	client := &http.Client{Transport: wire(func(request *http.Request) (*http.Response, error) {
		response, err := http.DefaultTransport.RoundTrip(request)
		if path, api := strings.CutPrefix(request.URL.EscapedPath(), "/api/v3"); api && err == nil {
			reply, _ := io.ReadAll(response.Body)
			response.Body = io.NopCloser(bytes.NewReader(reply))
			mu.Lock()
			defer mu.Unlock()
			exchanges = append(exchanges, exchange{request, path, response.StatusCode, response.Header, reply})
		}
		return response, err
	})}
	server := githubtest.New(t)
	account := server.Account()
	account.HTTP = client
	providertest.Run(t, server, connect(t, account))
	deliveries := server.Deliveries()
	for _, story := range []func(*testing.T, *world){everyHappening, oneReview, logsAndStatuses} {
		server := githubtest.New(t)
		account := server.Account()
		account.HTTP = client
		story(t, worldOn(t, server, account))
		deliveries = append(deliveries, server.Deliveries()...)
	}
	manifestAndSignIn(t, server, providers.Account{URL: server.URL, HTTP: client})

	used, templates := map[string]json.RawMessage{}, make([]string, len(exchanges))
	for i, e := range exchanges {
		templates[i] = rest.match(e.request.Method, e.path)
		require.NotEmpty(t, templates[i], "GitHub has no %s %s", e.request.Method, e.path)
		used[templates[i]] = rest.Paths[templates[i]]
	}
	document := rest.load(t, used)
	for i, e := range exchanges {
		e.validate(t, document, templates[i])
	}

	used = map[string]json.RawMessage{}
	names := make([]string, len(deliveries))
	for i, delivery := range deliveries {
		var payload struct{ Action string }
		require.NoError(t, json.Unmarshal(delivery.Body, &payload))
		names[i] = strings.ReplaceAll(strings.TrimSuffix(delivery.Header.Get("X-Github-Event")+"-"+payload.Action, "-"), "_", "-")
		require.Contains(t, hooks.Webhooks, names[i])
		used["/"+names[i]] = hooks.Webhooks[names[i]]
	}
	document = hooks.load(t, used)
	for i, delivery := range deliveries {
		var payload any
		require.NoError(t, json.Unmarshal(delivery.Body, &payload))
		schema := document.Paths.Value("/" + names[i]).Post.RequestBody.Value.Content.Get("application/json").Schema.Value
		assert.NoError(t, schema.VisitJSON(payload, openapi3.DisableSchemaErrorDetails()), names[i])
	}
	t.Logf("%d calls and %d webhooks of %d kinds", len(exchanges), len(deliveries), len(used))
}

type exchange struct {
	request *http.Request
	path    string
	status  int
	header  http.Header
	reply   []byte
}

func (e exchange) validate(t *testing.T, document *openapi3.T, template string) {
	item, name := document.Paths.Value(template), e.request.Method+" "+template
	request := e.request.Clone(t.Context())
	if request.GetBody != nil {
		request.Body, _ = request.GetBody()
	}
	input := &openapi3filter.RequestValidationInput{
		Request: request, PathParams: parameters(template, e.path),
		Route:   &routers.Route{Spec: document, Path: template, PathItem: item, Method: request.Method, Operation: item.GetOperation(request.Method)},
		Options: &openapi3filter.Options{SkipSettingDefaults: true, SchemaValidationOptions: []openapi3.SchemaValidationOption{openapi3.DisableSchemaErrorDetails()}},
	}
	assert.NoError(t, openapi3filter.ValidateRequest(t.Context(), input), name)
	assert.Equal(t, "2022-11-28", request.Header.Get("X-Github-Api-Version"), name)
	if strings.HasSuffix(e.header.Get("Content-Type"), "diff") {
		return // The description has JSON only.
	}
	// It also lists only some of the refusals.
	input.Options.IncludeResponseStatus = e.status < http.StatusBadRequest
	assert.NoError(t, openapi3filter.ValidateResponse(t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: e.status, Header: e.header, Body: io.NopCloser(bytes.NewReader(e.reply)), Options: input.Options,
	}), "%s %d", name, e.status)
}

// description is left undecoded, since only a small part of it is needed.
type description struct {
	OpenAPI         string
	Paths, Webhooks map[string]json.RawMessage
	Components      map[string]map[string]json.RawMessage
}

func readDescription(t *testing.T, npmPackage string) (d description) {
	path := filepath.Join(testenv.Variable(t, "SNODO_TEST_NODE_MODULES"), "@octokit", npmPackage, "generated", "api.github.com.json")
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(content, &d))
	return d
}

// match finds the template with the fewest parameters that fits a call.
func (d description) match(method, path string) (best string) {
	var found map[string]string
	for template, item := range d.Paths {
		if values := parameters(template, path); values != nil && (found == nil || len(values) < len(found)) &&
			bytes.Contains(item, []byte(`"`+strings.ToLower(method)+`":`)) {
			best, found = template, values
		}
	}
	return best
}

// parameters is nil unless the path fits the template.
func parameters(template, path string) map[string]string {
	wanted := strings.Split(template, "/")
	given := strings.Split(path, "/")
	if strings.HasSuffix(template, "{path}") {
		given = strings.SplitN(path, "/", len(wanted))
	}
	if len(given) != len(wanted) {
		return nil
	}
	values := map[string]string{}
	for i, segment := range wanted {
		if strings.HasPrefix(segment, "{") {
			values[strings.Trim(segment, "{}")], _ = url.PathUnescape(given[i])
		} else if segment != given[i] {
			return nil
		}
	}
	return values
}

// load makes a document of the paths and the components that they refer to.
func (d description) load(t *testing.T, paths map[string]json.RawMessage) *openapi3.T {
	reference := regexp.MustCompile(`"#/components/(\w+)/([^"/]+)`)
	kept := map[string]map[string]json.RawMessage{}
	var keep func(json.RawMessage)
	keep = func(part json.RawMessage) {
		for _, match := range reference.FindAllSubmatch(part, -1) {
			kind, name := string(match[1]), string(match[2])
			if kept[kind] == nil {
				kept[kind] = map[string]json.RawMessage{}
			}
			if kept[kind][name] == nil {
				kept[kind][name] = d.Components[kind][name]
				keep(kept[kind][name])
			}
		}
	}
	for _, item := range paths {
		keep(item)
	}
	pruned, err := json.Marshal(map[string]any{"openapi": d.OpenAPI, "paths": paths, "components": kept})
	require.NoError(t, err)
	document, err := openapi3.NewLoader().LoadFromData(pruned)
	require.NoError(t, err)
	return document
}
