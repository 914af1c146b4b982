package gitlabtest

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
)

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	s.handle(mux, "GET /api/v4/user", 0, func(c call) any {
		return object{"id": c.who.ID, "username": c.who.Username, "name": c.who.Name, "bot": c.who.account().Bot, "email": c.who.Username + "@noreply.example.test"}
	})
	s.handle(mux, "GET /api/v4/users", 0, func(c call) any {
		return each(s.users, func(u *user) object {
			return when(u.Username == c.FormValue("username"), object{"id": u.ID, "username": u.Username})
		})
	})
	s.handle(mux, "GET /api/v4/projects", 0, func(call) any {
		return each(s.projects, func(p *Project) object { return when(p.owner == nil, p.json()) })
	})
	s.handle(mux, "POST /api/graphql", developer, s.graphQL)

	route := func(pattern string, role int, handler func(call) any) {
		method, path, _ := strings.Cut(pattern, " ")
		s.handle(mux, method+" /api/v4/projects/{project}"+path, role, handler)
	}
	route("GET ", reporter, func(c call) any { return c.json() })
	route("GET /members/all/{user}", reporter, call.member)
	route("GET /repository/files/{file}/raw", reporter, call.file)
	route("GET /protected_branches", reporter, func(c call) any { return each(c.protected, protection) })
	route("GET /push_rule", maintainer, func(c call) any { return when(c.signed, object{"id": 1, "reject_unsigned_commits": true}) })
	route("GET /approval_rules", reporter, func(c call) any {
		return each(c.needApproval, func(branch string) object {
			return object{"approvals_required": 1, "protected_branches": []object{protection(branch)}}
		})
	})
	route("POST /labels", reporter, call.createLabel)
	route("GET /hooks", maintainer, func(c call) any { return each(c.hooks, (*hook).json) })
	route("POST /hooks", maintainer, call.saveHook)
	route("PUT /hooks/{hook}", maintainer, call.saveHook)

	for _, kind := range []string{"/issues", "/merge_requests"} {
		route("GET "+kind, reporter, func(c call) any { return c.list(kind != "/issues") })
		route("GET "+kind+"/{iid}", reporter, func(c call) any { return c.item.json() })
		route("GET "+kind+"/{iid}/discussions", reporter, call.discussions)
		route("POST "+kind+"/{iid}/notes", reporter, call.createNote)
		route("PUT "+kind+"/{iid}/notes/{note}", reporter, call.editNote)
		route("POST "+kind+"/{iid}/award_emoji", reporter, call.award)
		route("POST "+kind+"/{iid}/notes/{note}/award_emoji", reporter, call.award)
	}
	route("GET /issues/{iid}/resource_label_events", reporter, func(c call) any { return c.item.labelEvents })

	const request = "/merge_requests/{iid}"
	route("POST /merge_requests", developer, call.createRequest)
	route("PUT "+request, developer, call.updateRequest)
	route("GET "+request+"/raw_diffs", reporter, func(c call) any { return c.item.diff() })
	route("PUT "+request+"/merge", reporter, call.mergeRequest)
	route("POST "+request+"/approve", reporter, call.approve)
	route("POST "+request+"/unapprove", reporter, call.unapprove)
	route("GET "+request+"/approvals", reporter, func(c call) any {
		return object{"approved_by": each(c.item.approvers, func(u *user) object { return object{"user": u} })}
	})
	route("GET "+request+"/reviewers", reporter, func(c call) any {
		return each(c.item.reviewers, func(u *user) object { return object{"user": u, "state": c.item.reviewerState(u)} })
	})
	route("POST "+request+"/discussions/{discussion}/notes", reporter, call.createNote)
	route("PUT "+request+"/discussions/{discussion}", developer, call.resolve)
	route("GET "+request+"/draft_notes", reporter, func(c call) any {
		return each(c.item.drafts, func(n *note) object { return when(n.author == c.who, object{"id": n.id, "note": n.body}) })
	})
	route("POST "+request+"/draft_notes", reporter, call.createDraft)
	route("DELETE "+request+"/draft_notes/{note}", reporter, call.deleteDraft)
	route("POST "+request+"/draft_notes/bulk_publish", reporter, call.publishDrafts)

	route("GET /repository/commits/{sha}", reporter, call.commit)
	route("GET /repository/commits/{sha}/merge_requests", reporter, func(c call) any {
		return each(c.items, func(i *item) object { return when(slices.Contains(i.heads, c.PathValue("sha")), i.summary()) })
	})
	route("GET /repository/commits/{sha}/statuses", reporter, call.listStatuses)
	route("POST /statuses/{sha}", developer, call.createStatus)
	route("GET /pipelines", reporter, call.listPipelines)
	route("GET /jobs/{job}/trace", reporter, call.trace)
	return mux
}

func (p *Project) json() object {
	return object{
		"id": p.id, "path_with_namespace": p.path, "default_branch": trunk, "web_url": p.webURL(),
		"builds_access_level": "enabled", "ci_config_path": p.ciConfig,
	}
}

func protection(branch string) object {
	maintainers := []object{{"access_level": maintainer}}
	return object{"name": branch, "push_access_levels": maintainers, "merge_access_levels": maintainers}
}

func (c call) member() any {
	found := githost.Find(c.server.users, func(u *user) bool { return strconv.Itoa(u.ID) == c.PathValue("user") })
	if found == nil {
		return notFound()
	}
	return object{"id": found.ID, "username": found.Username, "state": found.State, "access_level": found.role}
}

func (c call) file() any {
	content, err := c.git.ReadFile(c.FormValue("ref"), c.PathValue("file"))
	if err != nil {
		return refusal{http.StatusNotFound, "404 File Not Found"}
	}
	return string(content)
}

func (c call) commit() any {
	parents, err := c.git.Git("log", "-1", "--format=%P", "--end-of-options", c.PathValue("sha"))
	if err != nil {
		return notFound()
	}
	return object{"id": c.PathValue("sha"), "parent_ids": strings.Fields(parents)}
}

func (c call) createLabel() any {
	if slices.Contains(c.labels, c.in.Name) {
		return refusal{http.StatusConflict, "Label already exists"}
	}
	c.labels = append(c.labels, c.in.Name)
	return object{"id": c.server.id(), "name": c.in.Name}
}

func (c call) list(changes bool) []object {
	after, _ := time.Parse(time.RFC3339, c.FormValue("updated_after"))
	filter := func(name, value string) bool { return c.FormValue(name) == "" || c.FormValue(name) == value }
	return each(c.items, func(i *item) object {
		return when(i.Change == changes && !i.updated.Before(after) && filter("state", i.state) && filter("source_branch", i.branch), i.summary())
	})
}

// graphQL knows the one mutation that REST has no call for.
func (s *Server) graphQL(c call) any {
	var request *item
	if p := s.project(c.in.Variables.Path); p != nil {
		request = p.find(providers.Thread{ID: c.in.Variables.IID, Change: true})
	}
	if request == nil || !strings.Contains(c.in.Query, "mergeRequestDestroyRequestedChanges") {
		return `{"errors":[{"message":"The resource that you are attempting to access does not exist"}]}`
	}
	request.blockers = without(request.blockers, c.who)
	return `{"data":{"mergeRequestDestroyRequestedChanges":{"errors":[]}}}`
}

func without[T comparable](all []T, one T) []T {
	return slices.DeleteFunc(slices.Clone(all), func(each T) bool { return each == one })
}
