package githubtest

import (
	"net/http"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
)

func (c *call) getRepo() (any, error) {
	return c.repo.json().all(0, "network_count subscribers_count"), nil
}

func (c *call) getPermission() (any, error) {
	who := c.server.accounts[c.arg(0)]
	if who == nil {
		return nil, refuse(http.StatusNotFound, c.arg(0)+" is not a user")
	}
	role := object{"role_name": c.repo.role(who)}
	return object{"permission": c.repo.role(who), "user": c.server.userJSON(who).with(role)}.with(role), nil
}

func (c *call) getBranch() (any, error) {
	name, web := c.arg(0), c.server.URL+"/"+c.repo.path()
	head := c.repo.git.Head(name)
	if head == "" {
		return nil, refuse(http.StatusNotFound, "Branch not found")
	}
	rules, protected := c.repo.rules[name]
	return object{
		"name": name, "protected": protected, "protection": object{"enabled": protected && !rules.ruleset}, "protection_url": web,
		"_links": object{}.all(web, "html self"), "commit": c.repo.commitJSON(head),
	}, nil
}

func (r *Repo) commitJSON(commit string) object {
	web := r.server.URL + "/" + r.path() + "/commit/" + commit
	return object{
		"sha": commit, "node_id": "C_" + commit, "parents": []object{},
		"commit": object{
			"url": web, "message": "", "comment_count": 0, "tree": object{"sha": commit, "url": web},
			"verification": verification(r.verified[commit]),
		}.all(object{"name": "Host", "email": "host@example.com", "date": now()}, "author committer"),
	}.all(web, "url html_url comments_url").all(nil, "author committer")
}

func verification(verified bool) object {
	reason := "unsigned"
	if verified {
		reason = "valid"
	}
	return object{"verified": verified, "reason": reason}.all(nil, "signature payload verified_at")
}

func (c *call) getFile() (any, error) {
	path, web := c.arg(0), c.server.URL+"/"+c.repo.path()
	content, err := c.repo.git.ReadFile(trunk, path)
	if err != nil {
		return nil, notFound()
	}
	file := object{
		"type": "file", "encoding": "base64", "content": content, "size": len(content), "path": path, "name": path[strings.LastIndex(path, "/")+1:],
		"sha": c.repo.git.Head(trunk), "_links": object{}.all(web, "git html self"),
	}.all(web, "url git_url html_url download_url")
	if len(content) > 1<<20 {
		file.with(object{"encoding": "none", "content": ""})
	}
	return file, nil
}

func (c *call) createCommit() (any, error) {
	args := []string{"commit-tree", "-m", c.in.Message}
	for _, parent := range c.in.Parents {
		args = append(args, "-p", parent)
	}
	author := object{"name": c.token.actor.login, "email": text(c.token.actor.id) + "+" + c.token.actor.login + "@users.noreply.127.0.0.1", "date": now()}
	commit, err := c.repo.git.GitAs(c.token.actor.login, author["email"].(string), append(args, "--end-of-options", c.in.Tree)...)
	if err != nil {
		return nil, refuse(http.StatusUnprocessableEntity, "Tree or parent SHA does not exist")
	}
	c.repo.verified[commit] = c.token.installation != nil && c.in.Author == nil && c.in.Committer == nil && c.in.Signature == nil
	web := c.server.URL + "/" + c.repo.path()
	return object{
		"sha": commit, "node_id": "C_" + commit, "message": c.in.Message, "tree": object{"sha": c.in.Tree, "url": web},
		"parents":      each(c.in.Parents, func(parent string) object { return object{"sha": parent}.all(web, "url html_url") }),
		"verification": verification(c.repo.verified[commit]),
	}.all(web, "url html_url").all(author, "author committer"), nil
}

func (c *call) createLabel() (any, error) {
	if c.repo.labels[c.in.Name] != 0 {
		return nil, refuse(http.StatusUnprocessableEntity, "Validation Failed", object{"resource": "Label", "field": "name", "code": "already_exists"})
	}
	c.repo.labels[c.in.Name] = c.server.nextID()
	return c.repo.labelJSON(c.in.Name), nil
}

func (c *call) getIssue() (any, error) { return c.repo.issueJSON(c.issue), nil }

func (c *call) addLabels() (any, error) {
	if !c.repo.canWrite(c.token.actor) {
		return nil, refuse(http.StatusForbidden, "Must have admin rights to Repository.")
	}
	for _, name := range c.in.Labels {
		c.repo.label(c.token.actor, c.issue, name)
	}
	return each(c.issue.labels, c.repo.labelJSON), nil
}

func (c *call) commentJSON(made *comment) object { return c.repo.commentJSON(c.issue, made) }

func (c *call) listComments() (any, error) {
	return page(c, "page", c.issue.topLevel(), c.commentJSON), nil
}

func (c *call) createComment() (any, error) {
	made, err := c.repo.addComment(c.token.actor, c.issue, c.in.Body)
	if err != nil {
		return nil, err
	}
	return c.commentJSON(made), nil
}

// comment finds the one that the path names, and its issue. The two kinds have paths of their own.
func (c *call) comment() (*comment, error) {
	inline := strings.Contains(c.pattern, "/pulls/")
	for _, c.issue = range c.repo.issues {
		if found := githost.Find(c.issue.comments, func(m *comment) bool { return m.id == c.id(len(c.args)-1) && (m.review != nil) == inline }); found != nil {
			return found, nil
		}
	}
	return nil, notFound()
}

func (c *call) getComment() (any, error) {
	found, err := c.comment()
	if err != nil {
		return nil, err
	}
	return c.commentJSON(found), nil
}

func (c *call) editComment() (any, error) {
	found, err := c.comment()
	if err != nil {
		return nil, err
	}
	err = c.repo.editComment(c.token.actor, c.issue, found, c.in.Body)
	return c.commentJSON(found), err
}

func (r *Repo) editComment(who *account, i *issue, edited *comment, body string) error {
	if err := checkBody(body); err != nil {
		return err
	}
	changes := object{"body": object{"from": edited.body}}
	edited.body = body
	r.emit(who, "issue_comment", object{"action": "edited", "changes": changes, "issue": r.issueJSON(i), "comment": r.commentJSON(i, edited)})
	return nil
}

func (c *call) react() (any, error) {
	made := reaction{author: c.token.actor.id, content: c.in.Content}
	if c.issue == nil {
		found, err := c.comment()
		if err != nil {
			return nil, err
		}
		made.subject = found.id
	}
	if slices.Contains(c.issue.reactions, made) {
		c.status = http.StatusOK
	} else {
		c.issue.reactions = append(c.issue.reactions, made)
	}
	return object{"id": c.server.nextID(), "node_id": "REA", "user": c.server.userJSON(c.token.actor), "content": c.in.Content, "created_at": now()}, nil
}
