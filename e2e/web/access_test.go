package web_test

import (
	"encoding/json"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/engine/audit"
	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/providers/github/githubtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

const markup = `<img>injected`

// visitor is a browser with no scripts.
type visitor struct {
	*http.Client
	t    testing.TB
	root string
}

func visit(t testing.TB, server *rig.Server) visitor {
	jar, _ := cookiejar.New(nil)
	return visitor{&http.Client{Jar: jar}, t, server.URL}
}

func (v visitor) read(response *http.Response, err error) (int, string) {
	require.NoError(v.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(v.t, err)
	return response.StatusCode, string(body)
}

func (v visitor) get(path string) (int, string) {
	return v.read(v.Get(v.root + path))
}

// expect posts the form if there is one, given as names and values.
func (v visitor) expect(status int, address string, form ...string) string {
	v.t.Helper()
	if strings.HasPrefix(address, "/") {
		address = v.root + address
	}
	method, values := http.MethodGet, url.Values{}
	for i := 0; i < len(form); i += 2 {
		method, values[form[i]] = http.MethodPost, form[i+1:i+2]
	}
	request, err := http.NewRequest(method, address, strings.NewReader(values.Encode()))
	require.NoError(v.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	got, body := v.read(v.Do(request))
	require.Equal(v.t, status, got, "%s\n%s", address, body)
	return body
}

func find(t testing.TB, pattern, text string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	require.NotNil(t, match, "%s in\n%s", pattern, text)
	return html.UnescapeString(match[1])
}

func script(call llmtest.Call) llmtest.Reply {
	if strings.Contains(call.Text(), "as safety") && call.Offers("submit_verdict") && !strings.Contains(call.Text(), "RISKY") {
		return llmtest.Verdict("pass", "Safe, even with "+markup)
	}
	return rig.Script(call)
}

func TestFromTheManifestFlowToWhoSeesARun(t *testing.T) {
	host, model, server := githubtest.New(t), llmtest.New(script), rig.NewServer(t)
	defer model.Close()
	repo := host.NewRepo(t, rig.Files(rig.Protocol))
	server.Start()
	link := find(t, `(http\S+/setup\?token=\S+)`, server.Log())
	operator, stranger := visit(t, server), visit(t, server)

	stranger.expect(401, "/setup")
	stranger.expect(401, "/setup", "step", "address", "url", server.URL)
	operator.expect(200, link)
	stranger.expect(401, link)
	operator.expect(422, "/setup", "step", "checklist")
	operator.expect(422, "/setup", "step", "address", "url", "no address")
	operator.expect(200, "/setup", "step", "address", "url", server.URL)
	page := operator.expect(200, "/setup", "step", "host", "host", "github", "name", "bot", "owner", "acme", "url", host.URL)
	operator.expect(400, "/setup/github/callback?code=x&state=another")
	operator.expect(200, find(t, `action="(http[^"]+)"`, page), "manifest", find(t, `name="manifest" value="([^"]+)"`, page))
	operator.expect(422, "/setup", "step", "model", "model", llmtest.Model, "key", "wrong", "url", model.URL+"/v1")
	operator.expect(200, "/setup", "step", "model", "model", llmtest.Model, "key", llmtest.Key, "url", model.URL+"/v1")
	page = operator.expect(200, "/setup", "step", "repositories", "repo", repo.Ref().Path)
	token := find(t, `id="admin-token" value="([^"]+)"`, page)
	operator.expect(200, "/setup", "step", "checklist")
	operator.expect(404, "/setup")

	repo.SendWebhooks(server.URL + "/webhooks/github")
	repo.Label(stage.Writer, repo.OpenIssue(stage.Writer, "Title "+markup, "WRITE app.txt: "+markup), "snodo")
	rig.Eventually(t, "the run to end", func() bool {
		_, page = operator.get("/api/v1/runs?state=done")
		return strings.Contains(page, `"kind":"run"`)
	})
	id := find(t, `\{"id":"(\w+)","host":"github","repo_id":"\d+","repo":"[^"]+","thread":\{"id":"\d+"\}`, page)
	run := "/api/v1/runs/" + id

	writer, reader := visit(t, server), visit(t, server)
	host.BrowseAs(stage.Writer)
	page = writer.expect(200, "/login/github?next=/runs/"+id)
	assert.NotContains(t, page, markup)
	for _, place := range []string{"Title ", "&#43;", "Safe, even with "} {
		assert.Contains(t, page, place+html.EscapeString(markup))
	}
	host.BrowseAs(stage.Reader)
	reader.expect(200, "/login/github")

	for _, path := range []string{"/runs/" + id, run, run + "/audit", run + "/receipt", "/repos/github/" + repo.Ref().ID} {
		operator.expect(200, path)
		assert.NotContains(t, writer.expect(200, path), `"lineage"`)
		reader.expect(404, path)
		stranger.expect(401, path)
	}
	for _, path := range []string{"/", "/?repo=" + repo.Ref().Path, "/repos", "/api/v1/runs", "/api/v1/runs?host=github&repo=" + repo.Ref().ID} {
		assert.Contains(t, writer.expect(200, path), "injected")
		assert.NotContains(t, reader.expect(200, path), "injected")
		stranger.expect(401, path)
	}
	assert.Contains(t, operator.expect(200, "/deliveries"), "accepted")
	writer.expect(403, "/deliveries")
	stranger.expect(401, "/deliveries")
	stranger.expect(401, "/api/v1/openapi.yaml")
	stranger.expect(400, "/login/github/callback?code=x&state=")
	stranger.expect(401, "/login", "token", "wrong")
	operator.expect(400, "/api/v1/runs?limit=0")

	_, err := audit.Verify(strings.NewReader(writer.expect(200, run+"/audit")))
	require.NoError(t, err)
	_, err = audit.ParsePublicKeys([]byte(stranger.expect(200, "/api/v1/key")))
	require.NoError(t, err)
	description, err := openapi3.NewLoader().LoadFromData([]byte(writer.expect(200, "/api/v1/openapi.yaml")))
	require.NoError(t, err)
	require.NoError(t, description.Validate(t.Context()))
	for _, path := range []string{"/runs", "/runs/{id}", "/runs/{id}/receipt"} {
		for _, who := range []visitor{writer, reader, stranger} {
			status, body := who.get("/api/v1" + strings.Replace(path, "{id}", id, 1))
			var answer any
			require.NoError(t, json.Unmarshal([]byte(body), &answer))
			schema := description.Paths.Value(path).Get.Responses.Status(status).Value.Content.Get("application/json").Schema
			assert.NoError(t, schema.Value.VisitJSON(answer), path)
		}
	}

	forged, _ := http.NewRequest(http.MethodPost, server.URL+"/logout", nil)
	forged.Header.Set("Sec-Fetch-Site", "cross-site")
	status, _ := writer.read(writer.Do(forged))
	assert.Equal(t, http.StatusForbidden, status)

	server.Stop()
	server.Start()
	assert.Equal(t, 1, strings.Count(server.Log(), "/setup?token="), "setup reopened")
	writer.expect(200, run)
	writer.expect(401, "/logout", "out", "")
	stranger.expect(200, "/login", "token", " "+token+"\n", "next", "//repos")
}

func TestSetupStaysClosedOnceAHostWasConfiguredOutsideIt(t *testing.T) {
	server := rig.NewServer(t)
	bare := server.Env
	for _, server.Env = range [][]string{append(githubtest.New(t).ServerEnv(), bare...), bare} {
		server.Start()
		visit(t, server).expect(404, "/setup")
		assert.NotContains(t, server.Log(), "/setup?token=")
		server.Stop()
	}
}
