package githubtest

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
)

// object is JSON as GitHub sends it. The SDK's types leave out the nulls and
// the many links that GitHub's description requires.
type object map[string]any

func (o object) with(more object) object {
	maps.Copy(o, more)
	return o
}

// links adds a NAME_url for each name.
func (o object) links(base, names string) object {
	for name := range strings.FieldsSeq(names) {
		o[name+"_url"] = base + "/" + name
	}
	return o
}

// all gives each of the names the same value.
func (o object) all(value any, names string) object {
	for name := range strings.FieldsSeq(names) {
		o[name] = value
	}
	return o
}

func encode(value any) []byte {
	encoded, _ := json.Marshal(value) // Objects hold nothing that can fail.
	return encoded
}

func orNull(value string) any {
	if value == "" {
		return nil
	}
	return value
}

func (s *Server) node(kind string, id int64, page string) object {
	return object{"id": id, "node_id": kind + "_" + text(id), "url": s.URL + "/api/v3/" + page, "html_url": s.URL + "/" + page}
}

func (s *Server) userJSON(a *account) object {
	kind := "User"
	if a.isBot() {
		kind = "Bot"
	}
	page := strings.TrimSuffix(a.login, "[bot]")
	return s.node("U", a.id, page).with(object{"login": a.login, "type": kind, "site_admin": false, "gravatar_id": ""}).
		links(s.URL+"/"+page, "avatar events followers following gists organizations received_events repos starred subscriptions")
}

func (s *Server) appJSON(id int64, name string) object {
	return s.node("A", id, "github-apps/"+name).with(object{
		"slug": name, "name": name, "owner": s.userJSON(s.account(organisation)), "description": nil, "external_url": s.URL,
		"permissions": s.app.Permissions, "events": s.app.Events,
	}).all(now(), "created_at updated_at")
}

func (s *Server) installationJSON(i *installation) object {
	return object{
		"id": i.id, "app_id": appID, "app_slug": slug, "account": s.userJSON(i.owner).with(object{"name": i.owner.login, "slug": i.owner.login}.all(nil, "created_at updated_at")),
		"target_id": i.owner.id, "target_type": "Organization",
		"repository_selection": "selected", "permissions": s.app.Permissions, "events": s.app.Events,
	}.links(s.URL, "access_tokens html repositories").all(now(), "created_at updated_at").all(nil, "single_file_name suspended_by suspended_at")
}

func (r *Repo) json() object {
	web := r.server.URL + "/" + r.path()
	return r.server.node("R", r.id, r.path()).with(object{
		"name": r.name, "full_name": r.path(), "owner": r.server.userJSON(r.owner), "default_branch": trunk,
		"fork": r.parent != nil, "clone_url": web + ".git", "visibility": "private", "topics": []string{},
	}).links(web, `archive assignees blobs branches collaborators comments commits compare contents contributors deployments downloads
		events forks git git_commits git_refs git_tags hooks issue_comment issue_events issues keys labels languages merges milestones
		notifications pulls releases ssh stargazers statuses subscribers subscription svn tags teams trees`).
		all(nil, "description homepage language license mirror_url").all(true, "private has_issues").
		all(false, "archived disabled has_discussions has_downloads has_pages has_projects has_wiki").
		all(0, "forks forks_count open_issues open_issues_count size stargazers_count watchers watchers_count").
		all(now(), "created_at updated_at pushed_at")
}

func (r *Repo) labelJSON(name string) object {
	label := r.server.node("LA", r.labels[name], r.path()+"/labels/"+text(r.labels[name]))
	delete(label, "html_url")
	return label.with(object{"name": name, "color": "ededed", "description": "", "default": false}).all(nil, "archived_at archived_by")
}

func (r *Repo) page(i *issue) string {
	if i.source != nil {
		return fmt.Sprintf("%s/pull/%d", r.path(), i.number)
	}
	return fmt.Sprintf("%s/issues/%d", r.path(), i.number)
}

// written is what issues, reviews and comments share. The association says nothing of access.
func (r *Repo) written(kind string, id int64, page string, author *account) object {
	return r.server.node(kind, id, page).with(object{"user": r.server.userJSON(author), "author_association": "CONTRIBUTOR"})
}

func (r *Repo) threadJSON(i *issue) object {
	thread := r.written("I", i.id, r.page(i), i.author).with(object{
		"number": i.number, "title": i.title, "body": orNull(i.body), "labels": each(i.labels, r.labelJSON), "state": "open", "locked": false,
		"comments": len(i.topLevel()), "created_at": i.created, "updated_at": i.updated, "assignees": []object{},
	}).all(nil, "assignee milestone closed_at active_lock_reason")
	if i.closed {
		thread.with(object{"state": "closed", "closed_at": i.updated})
	}
	return thread
}

func (r *Repo) reactionsJSON() object {
	return object{"url": r.server.URL}.all(0, "total_count +1 -1 laugh confused heart hooray eyes rocket")
}

func (r *Repo) issueJSON(i *issue) object {
	web := r.server.URL + "/" + r.page(i)
	issue := r.threadJSON(i).links(web, "comments events labels repository").with(object{"reactions": r.reactionsJSON()})
	if i.source != nil {
		issue["pull_request"] = object{"url": web}.links(web, "diff html patch")
	}
	return issue
}

func (r *Repo) pullJSON(i *issue) object {
	web := r.server.URL + "/" + r.page(i)
	end := func(repo *Repo, branch, commit string) object {
		return object{"label": repo.owner.login + ":" + branch, "ref": branch, "sha": commit, "repo": repo.json(), "user": r.server.userJSON(repo.owner)}
	}
	pull := r.threadJSON(i).with(object{
		"head": end(i.source, i.branch, i.head), "base": end(r, i.base, r.git.Head(i.base)), "draft": i.draft, "merged": i.merged,
		"mergeable_state": "unknown", "maintainer_can_modify": false,
		"_links": object{}.all(object{"href": web}, "comments commits statuses html issue review_comments review_comment self"),
	}).links(web, "comments commits diff issue patch review_comment review_comments statuses").
		all(nil, "auto_merge merge_commit_sha merged_at merged_by mergeable").all([]object{}, "requested_reviewers requested_teams").
		all(0, "additions changed_files commits deletions review_comments")
	if i.merged {
		pull["merged_at"] = i.updated
	}
	return pull
}

func (r *Repo) commentJSON(i *issue, c *comment) object {
	web := r.server.URL + "/" + r.page(i)
	made := r.written("IC", c.id, r.page(i)+"#issuecomment-"+text(c.id), c.author).
		with(object{"body": c.body, "reactions": r.reactionsJSON()}).all(c.created, "created_at updated_at")
	if c.review == nil {
		return made.with(object{"issue_url": web, "performed_via_github_app": nil})
	}
	if c.root != nil {
		made["in_reply_to_id"] = c.root.id
	}
	return made.with(object{
		"pull_request_review_id": c.review.id, "pull_request_url": web, "path": c.path, "side": "RIGHT", "diff_hunk": "",
		"_links": object{}.all(object{"href": web}, "self html pull_request"),
	}).all(c.line, "line original_line position original_position").all(c.review.commit, "commit_id original_commit_id").
		all(nil, "start_line original_start_line start_side")
}

func (r *Repo) reviewJSON(i *issue, v *review) object {
	web := r.server.URL + "/" + r.page(i)
	return r.written("PRR", v.id, r.page(i)+"#pullrequestreview-"+text(v.id), v.author).with(object{
		"body": v.body, "state": v.state, "commit_id": v.commit, "submitted_at": v.submitted, "pull_request_url": web,
		"_links": object{}.all(object{"href": web}, "html pull_request"),
	})
}
