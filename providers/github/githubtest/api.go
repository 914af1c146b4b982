package githubtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
)

// input is every field that a write may carry, but for a check run's.
type input struct {
	providers.Proposal
	Name, Content, Head, SHA, Event string
	Commit                          string `json:"commit_id"`
	Method                          string `json:"merge_method"`
	Comments                        []note

	Message, Tree                string
	Parents                      []string
	Author, Committer, Signature any

	Repositories []string
	IDs          []int64 `json:"repository_ids"`
	Permissions  map[string]string

	Query     string
	Variables variables
}

// call is one request, with what its path names.
type call struct {
	route
	server  *Server
	request *http.Request
	header  http.Header
	body    []byte
	in      input
	args    []string
	token   *token
	repo    *Repo
	issue   *issue
}

type refusal struct {
	status  int
	Message string `json:"message"`
	Errors  []any  `json:"errors,omitempty"`
	Docs    string `json:"documentation_url"`
}

func (r *refusal) Error() string { return fmt.Sprint(r.Message, " ", r.Errors) }

func refuse(status int, message string, details ...any) error {
	return &refusal{status: status, Message: message, Errors: details, Docs: "https://docs.github.com/rest"}
}

func notFound() error { return refuse(http.StatusNotFound, "Not Found") }

func malformed() error { return refuse(http.StatusBadRequest, "Problems parsing JSON") }

// invalid and unprocessable are GitHub's two shapes of a 422.
func invalid(format string, args ...any) error {
	return refuse(http.StatusUnprocessableEntity, "Validation Failed", object{"code": "custom", "message": fmt.Sprintf(format, args...)})
}

func unprocessable(why string) error {
	return refuse(http.StatusUnprocessableEntity, "Unprocessable Entity", why)
}

func (s *Server) api() http.Handler {
	wildcards := strings.NewReplacer("~", `/(repos/[^/]+/[^/]+|repositories/\d+)`, "#", `(\d+)`, "**", `(.+)`, "*", `([^/]+)`, " /graphql", " /api/graphql", " ", " /api/v3")
	table := routes()
	patterns := each(table, func(r route) *regexp.Regexp { return regexp.MustCompile("^" + wildcards.Replace(r.pattern) + "$") })
	dispatch := func(c *call) ([]byte, error) {
		defer s.lock()()
		for i, pattern := range patterns {
			if match := pattern.FindStringSubmatch(c.request.Method + " " + c.request.URL.EscapedPath()); match != nil {
				c.route, c.args = table[i], match[1:]
				return c.answer()
			}
		}
		return nil, notFound()
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := &call{server: s, request: r, header: w.Header()}
		c.header.Set("Content-Type", "application/json; charset=utf-8")
		c.body, _ = io.ReadAll(r.Body) // A body cut short is no JSON.
		reply, err := dispatch(c)
		if err != nil {
			refused, ok := errors.AsType[*refusal](err)
			if !ok {
				refused = &refusal{status: http.StatusInternalServerError, Message: err.Error()}
			}
			c.status, reply = refused.status, encode(refused)
		}
		w.WriteHeader(c.status)
		_, _ = w.Write(reply)
	})
}

func (c *call) answer() ([]byte, error) {
	if err := c.authenticate(); err != nil {
		return nil, err
	}
	if strings.Contains(c.pattern, "~") {
		if err := c.locate(); err != nil {
			return nil, err
		}
	}
	if len(c.body) > 0 && json.Unmarshal(c.body, &c.in) != nil {
		return nil, malformed()
	}
	reply, err := c.handle(c)
	if raw, ok := reply.([]byte); ok || err != nil {
		return raw, err
	}
	return encode(reply), nil
}

func (c *call) authenticate() error {
	_, secret, _ := strings.Cut(c.request.Header.Get("Authorization"), " ")
	switch c.token = c.server.liveToken(secret); {
	case c.needs == asApp:
		return c.server.checkJWT(secret)
	case c.token == nil && (c.needs != asAnyone || secret != ""):
		return refuse(http.StatusUnauthorized, "Bad credentials")
	case c.token != nil && c.token.installation != nil && time.Now().Before(c.token.installation.limited):
		c.header.Set("X-Ratelimit-Limit", "5000")
		c.header.Set("X-Ratelimit-Remaining", "0")
		c.header.Set("X-Ratelimit-Reset", text(c.token.installation.limited.Unix()))
		return refuse(http.StatusForbidden, "API rate limit exceeded for installation ID "+text(c.token.installation.id))
	}
	return nil
}

// locate finds the repository, and the issue or pull request, that the path names.
func (c *call) locate() error {
	address := c.args[0]
	kind, name, _ := strings.Cut(address, "/")
	c.args, c.repo = c.args[1:], c.server.findRepo(name)
	if kind == "repositories" {
		c.repo = githost.Find(c.server.repos, func(r *Repo) bool { return text(r.id) == name })
	}
	switch {
	case c.repo == nil || (c.needs != asApp && !c.token.sees(c.repo) && !c.repo.public):
		return notFound()
	case kind == "repos" && !strings.EqualFold(name, c.repo.path()):
		c.header.Set("Location", c.server.URL+strings.Replace(c.request.URL.RequestURI(), address, "repositories/"+text(c.repo.id), 1))
		if c.request.Method == http.MethodGet {
			return refuse(http.StatusMovedPermanently, "Moved Permanently")
		}
		return refuse(http.StatusTemporaryRedirect, "Moved Permanently")
	case c.needs != asApp && (!c.token.may(c.repo, c.needs) || (!c.token.sees(c.repo) && c.request.Method != http.MethodGet)):
		return refuse(http.StatusForbidden, "Resource not accessible by integration")
	}
	if pull := strings.Contains(c.pattern, "~/pulls/#"); pull || strings.Contains(c.pattern, "~/issues/#") {
		if c.issue = githost.Find(c.repo.issues, func(i *issue) bool { return i.number == c.id(0) && (!pull || i.source != nil) }); c.issue == nil {
			return notFound()
		}
	}
	return nil
}

func (c *call) arg(n int) string {
	plain, _ := url.PathUnescape(c.args[n]) // The server has parsed it before.
	return plain
}

func (c *call) id(n int) int64 {
	id, _ := strconv.ParseInt(c.args[n], 10, 64)
	return id
}

func (c *call) query(name string) string { return c.request.URL.Query().Get(name) }

// page renders the part of a list that the parameter, "page" or "cursor", asks for.
func page[T any](c *call, parameter string, items []T, render func(T) object) []object {
	size, _ := strconv.Atoi(c.query("per_page"))
	number, _ := strconv.Atoi(c.query(parameter))
	size, number = min(cmp.Or(max(size, 0), 30), 100), max(number, 1)
	if number*size < len(items) {
		next := c.request.URL.Query()
		next.Set(parameter, strconv.Itoa(number+1))
		c.header.Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, c.server.URL, c.request.URL.EscapedPath(), next.Encode()))
	}
	return each(items[min((number-1)*size, len(items)):min(number*size, len(items))], render)
}
