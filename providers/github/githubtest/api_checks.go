package githubtest

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
)

const actionsID = 15368

// checkRun is a commit status if it has no app; its state is then the conclusion.
type checkRun struct {
	id, app            int64
	completed          time.Time
	log                string
	Name               string
	Head               string `json:"head_sha"`
	URL                string `json:"details_url"`
	Status, Conclusion string
	Output             struct{ Title, Summary string }
}

func (c *call) writeCheck() (any, error) {
	run := checkRun{id: c.server.nextID(), app: appID, Status: "queued"}
	stored, action := &checkRun{}, "created"
	if len(c.args) > 0 {
		if stored = githost.Find(c.repo.checks, func(r *checkRun) bool { return r.id == c.id(0) && r.app == appID }); stored == nil {
			return nil, notFound()
		}
		run, action = *stored, ""
	}
	switch {
	case json.Unmarshal(c.body, &run) != nil:
		return nil, malformed()
	case run.Name == "" || !c.repo.git.Has(run.Head):
		return nil, invalid("No commit found for SHA: %s", run.Head)
	case run.Status == "completed" && run.Conclusion == "":
		return nil, invalid("A completed check run needs a conclusion")
	case len(run.Output.Summary) > 65535:
		return nil, invalid("summary exceeds a maximum bytesize of 65535")
	}
	// A conclusion outlasts any later status, so a completed run never reopens.
	if run.Conclusion != "" {
		run.Status, run.completed, action = "completed", now(), "completed"
	}
	if *stored = run; len(c.args) == 0 {
		c.repo.checks = append(c.repo.checks, stored)
	}
	if action != "" {
		c.repo.checked(c.token.actor, stored, action)
	}
	return c.repo.checkJSON(stored), nil
}

func (r *Repo) checked(who *account, run *checkRun, action string) {
	r.emit(who, "check_run", object{"action": action, "check_run": r.checkJSON(run)})
}

// latest lists a commit's newest run of each app and name, newest first.
func (r *Repo) latest(commit string, match func(*checkRun) bool) (runs []*checkRun) {
	for _, run := range slices.Backward(r.checks) {
		if run.Head == commit && match(run) && !slices.ContainsFunc(runs, func(newer *checkRun) bool { return newer.app == run.app && newer.Name == run.Name }) {
			runs = append(runs, run)
		}
	}
	return runs
}

func (c *call) listChecks() (any, error) {
	if !c.repo.git.Has(c.arg(0)) {
		return nil, invalid("No commit found for SHA: %s", c.arg(0))
	}
	runs := c.repo.latest(c.arg(0), func(run *checkRun) bool {
		return run.app != 0 && cmp.Or(c.query("check_name"), run.Name) == run.Name && cmp.Or(c.query("app_id"), text(run.app)) == text(run.app)
	})
	return object{"total_count": len(runs), "check_runs": page(c, "page", runs, c.repo.checkJSON)}, nil
}

func (c *call) getCheck() (any, error) {
	run := githost.Find(c.repo.checks, func(r *checkRun) bool { return r.id == c.id(0) && r.app != 0 })
	if run == nil {
		return nil, notFound()
	}
	return c.repo.checkJSON(run), nil
}

func (c *call) listStatuses() (any, error) {
	statuses := c.repo.latest(c.arg(0), func(run *checkRun) bool { return run.app == 0 })
	has := func(state string) bool {
		return slices.ContainsFunc(statuses, func(s *checkRun) bool { return s.Conclusion == state })
	}
	state := "success"
	if has("failure") || has("error") {
		state = "failure"
	} else if has("pending") || len(statuses) == 0 {
		state = "pending"
	}
	return object{
		"state": state, "sha": c.arg(0), "total_count": len(statuses), "statuses": page(c, "page", statuses, c.repo.statusJSON), "repository": c.repo.json(),
	}.all(c.server.URL, "url commit_url"), nil
}

func (c *call) getLog() (any, error) {
	if githost.Find(c.repo.checks, func(r *checkRun) bool { return r.id == c.id(0) && r.app == actionsID }) == nil {
		return nil, notFound()
	}
	c.header.Set("Location", c.server.storageURL+"/"+c.args[0])
	return []byte{}, nil
}

// serveLog is the storage service, which is another host and refuses GitHub's tokens.
func (s *Server) serveLog(w http.ResponseWriter, r *http.Request) {
	defer s.lock()()
	for _, repo := range s.repos {
		if run := githost.Find(repo.checks, func(run *checkRun) bool { return "/"+text(run.id) == r.URL.Path }); run != nil && r.Header.Get("Authorization") == "" {
			_, _ = io.WriteString(w, run.log)
			return
		}
	}
	w.WriteHeader(http.StatusUnauthorized)
}

func (r *Repo) checkJSON(run *checkRun) object {
	app := r.server.appJSON(run.app, map[int64]string{appID: slug, actionsID: "github-actions"}[run.app])
	made := r.server.node("CR", run.id, r.path()+"/runs/"+text(run.id)).with(object{
		"name": run.Name, "head_sha": run.Head, "status": run.Status, "conclusion": orNull(run.Conclusion), "details_url": cmp.Or(run.URL, r.server.URL),
		"external_id": "", "started_at": now(), "completed_at": nil, "app": app, "check_suite": object{"id": run.app}, "pull_requests": []object{},
		"output": object{"title": orNull(run.Output.Title), "summary": orNull(run.Output.Summary), "text": nil, "annotations_count": 0, "annotations_url": r.server.URL},
	})
	if run.Conclusion != "" {
		made["completed_at"] = run.completed
	}
	return made
}

func (r *Repo) statusJSON(status *checkRun) object {
	return r.server.node("SC", status.id, r.path()).with(object{"context": status.Name, "state": status.Conclusion, "description": status.log}).
		all(nil, "target_url avatar_url").all(status.completed, "created_at updated_at")
}
