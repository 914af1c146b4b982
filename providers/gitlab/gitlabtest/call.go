package gitlabtest

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"github.com/snodo-bot/snodo-bot/providers"
)

// object is JSON of no type.
type object = map[string]any

// refusal is an answer other than success.
type refusal struct {
	status  int
	message any
}

func notFound() refusal { return refusal{http.StatusNotFound, "404 Not found"} }

// call is one request, with what its path names.
type call struct {
	*http.Request
	*Project
	who  *user
	item *item
	in   input
}

// input is every field that a write may carry.
type input struct {
	Name, Title, Description, Labels, Body, Note string
	State, Ref, SHA, URL, Token, Query           string
	Resolved                                     bool
	Position                                     *position
	Variables                                    struct{ Path, IID string }

	Source        string `json:"source_branch"`
	Target        string `json:"target_branch"`
	Reviewers     *[]int `json:"reviewer_ids"`
	ReviewerState string `json:"reviewer_state"`
	AutoMerge     bool   `json:"auto_merge"`
	TargetURL     string `json:"target_url"`
	Pipeline      int    `json:"pipeline_id"`
	SigningToken  string `json:"signing_token"`
}

// handle adds a route that takes a role. Its handler returns a refusal, a status, text, a list to page, or JSON.
func (s *Server) handle(mux *http.ServeMux, pattern string, role int, handler func(call) any) {
	mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		c := call{Request: r, who: s.byToken(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))}
		malformed := r.ContentLength > 0 && json.NewDecoder(r.Body).Decode(&c.in) != nil
		defer s.lock()()
		if c.Project = s.project(r.PathValue("project")); c.Project != nil {
			c.item = c.find(providers.Thread{ID: r.PathValue("iid"), Change: strings.Contains(pattern, "/merge_requests/")})
		}
		switch {
		case c.who == nil:
			answer(w, r, refusal{http.StatusUnauthorized, "401 Unauthorized"})
		case r.PathValue("project") != "" && c.Project == nil, r.PathValue("iid") != "" && c.item == nil:
			answer(w, r, notFound())
		case c.who.role < role:
			answer(w, r, refusal{http.StatusForbidden, "403 Forbidden"})
		case malformed:
			answer(w, r, refusal{http.StatusBadRequest, "400 Bad request"})
		default:
			answer(w, r, handler(c))
		}
	})
}

func answer(w http.ResponseWriter, r *http.Request, result any) {
	status := http.StatusOK
	if r.Method == http.MethodPost {
		status = http.StatusCreated
	}
	switch value := result.(type) {
	case int:
		w.WriteHeader(value)
		return
	case string:
		_, _ = w.Write([]byte(value))
		return
	case refusal:
		status, result = value.status, object{"message": value.message}
	case []object:
		size, page := min(number(r, "per_page", 20), 100), number(r, "page", 1)
		if page*size < len(value) {
			w.Header().Set("X-Next-Page", strconv.Itoa(page+1))
		}
		result = append([]object{}, value[min((page-1)*size, len(value)):min(page*size, len(value))]...)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(result)
}

func number(r *http.Request, name string, otherwise int) int {
	if value, err := strconv.Atoi(r.URL.Query().Get(name)); err == nil && value > 0 {
		return value
	}
	return otherwise
}

// each renders a list, less the members for which render gives nil.
func each[T any](members []T, render func(T) object) (rendered []object) {
	for _, member := range members {
		if one := render(member); one != nil {
			rendered = append(rendered, one)
		}
	}
	return rendered
}

func when(wanted bool, value object) object {
	if wanted {
		return value
	}
	return nil
}
