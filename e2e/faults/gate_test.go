// Package faults_test holds the built program to its promise: whatever fails,
// every command that a host sent ends in exactly one visible outcome.
package faults_test

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/extensions/llm/llmtest"
	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

// passage is a request of the server's, before or after it takes effect.
type passage struct {
	method, path, body string
	after              bool
}

func (p passage) toModel() bool { return strings.HasPrefix(p.path, "/v1/") }

func (p passage) toGit() bool { return strings.Contains(p.path, ".git/") }

// writes reports whether it may change something on the host.
func (p passage) writes() bool {
	reads := strings.HasSuffix(p.path, "/git-upload-pack") || strings.HasSuffix(p.path, "/access_tokens") || strings.HasPrefix(p.body, `{"query":"query`)
	return p.method != http.MethodGet && !p.toModel() && !reads
}

var (
	particulars = regexp.MustCompile(`^.*(\.git|/repos/[^/]+/[^/]+|/projects/\d+)|\b([0-9a-f]{40}|\d+)\b`)
	topic       = regexp.MustCompile(`as (safety|style|defects)|is=\\"what was wrong|refs/(heads|snodo)`)
)

// name is the same for the same point of a story, whenever it is played.
func (p passage) name() string {
	name := p.method + " " + particulars.ReplaceAllString(p.path, "")
	if p.toModel() || p.toGit() {
		name += " " + topic.FindString(p.body) + strings.Repeat("+", strings.Count(p.body, `"role":"assistant"`))
	}
	if p.after {
		return "after " + name
	}
	return "before " + name
}

// A guard lets a passage through, cuts its connection, or answers it with a status.
type guard func(passage) int

const (
	through = 0
	cut     = -1
)

// gate stands between one server and its host and model.
type gate struct {
	// env sends a server through the gate.
	env   []string
	model atomic.Pointer[llmtest.Server]
	guard atomic.Pointer[guard]
	// traffic can make any host misbehave, a real one too.
	traffic githost.Traffic
}

func newGate(t *testing.T, host stage.Host) *gate {
	g := &gate{}
	g.set(func(passage) int { return through })
	setting, address, _ := strings.Cut(host.ServerEnv()[0], "=")
	target, err := url.Parse(address)
	require.NoError(t, err)
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			if r.Out.URL.Scheme, r.Out.URL.Host = "http", target.Host; (passage{path: r.In.URL.Path}).toModel() {
				r.Out.URL.Host = strings.TrimPrefix(g.model.Load().URL, "http://")
			}
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		p := passage{method: r.Method, path: r.URL.Path, body: string(body)}
		if !g.admits(w, p) {
			return
		}
		reply := httptest.NewRecorder()
		g.traffic.Wrap(proxy).ServeHTTP(reply, r)
		// A host's write is at risk until its reply arrives, and a model's answer from then on.
		if p.after = true; p.toModel() {
			defer g.admits(w, p)
		} else if !g.admits(w, p) {
			return
		}
		maps.Copy(w.Header(), reply.Header())
		if location := w.Header().Get("Location"); location != "" {
			w.Header().Set("Location", strings.Replace(location, target.Host, r.Host, 1))
		}
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
		_ = http.NewResponseController(w).Flush()
	}))
	t.Cleanup(server.Close)
	g.env = []string{setting + "=" + server.URL + target.Path, "OPENAI_BASE_URL=" + server.URL + "/v1"}
	return g
}

func (g *gate) set(next guard) { g.guard.Store(&next) }

func (g *gate) admits(w http.ResponseWriter, p passage) bool {
	status := (*g.guard.Load())(p)
	if status == cut {
		panic(http.ErrAbortHandler)
	} else if status != through {
		http.Error(w, `{"message":"`+http.StatusText(status)+`"}`, status)
	}
	return status == through
}
