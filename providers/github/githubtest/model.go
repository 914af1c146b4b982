package githubtest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

// Repo is one repository. Beyond stage.Repo, it has the controls that only GitHub has.
type Repo struct {
	server *Server
	t      stage.T
	git    *githost.Repo
	id     int64

	owner            *account
	name, formerPath string
	installation     *installation
	hookURL          string
	roles            map[stage.Person]string
	parent           *Repo
	forks            map[stage.Person]*Repo
	rules            map[string]rules
	mergeMethods     []string
	public           bool
	mergeQueue       bool
	labels           map[string]int64
	verified         map[string]bool
	issues           []*issue
	checks           []*checkRun
}

// rules is a branch's classic protection, or else a ruleset.
type rules struct {
	providers.BranchRules
	ruleset bool
}

// issue is a pull request too if it has a source.
type issue struct {
	id, number       int64
	author           *account
	title, body      string
	labels           []string
	labelled         map[string]time.Time
	closed           bool
	created, updated time.Time
	// comments holds the inline ones too.
	comments  []*comment
	reactions []reaction

	source                *Repo
	branch, head, base    string
	draft, merged, queued bool
	reviews               []*review
}

type comment struct {
	id      int64
	author  *account
	body    string
	created time.Time

	// An inline comment has a review; a reply has a root as well.
	review   *review
	root     *comment
	path     string
	line     int
	resolved bool
}

type review struct {
	id                  int64
	author              *account
	body, state, commit string
	submitted           time.Time
}

type reaction struct {
	subject, author int64
	content         string
}

// note is an inline comment as a request gives it.
type note struct {
	Path, Side, Body string
	Line             int
}

func (r *Repo) path() string { return r.owner.login + "/" + r.name }

func (r *Repo) role(who *account) string {
	if r.public {
		return cmp.Or(r.roles[stage.Person(who.login)], "read")
	}
	return cmp.Or(r.roles[stage.Person(who.login)], "none")
}

// canWrite counts every bot as installed with that right.
func (r *Repo) canWrite(who *account) bool {
	return r.role(who) == "write" || r.role(who) == "admin" || who.isBot()
}

func (i *issue) topLevel() []*comment {
	return slices.DeleteFunc(slices.Clone(i.comments), func(c *comment) bool { return c.review != nil })
}

func (i *issue) inline() []*comment {
	return slices.DeleteFunc(slices.Clone(i.comments), func(c *comment) bool { return c.review == nil })
}

func (i *issue) ref() string { return fmt.Sprintf("refs/pull/%d/head", i.number) }

func (r *Repo) addIssue(author *account, title, body string) *issue {
	made := &issue{
		id: r.server.nextID(), number: int64(len(r.issues) + 1), author: author, title: title, body: body,
		created: now(), updated: now(), labelled: map[string]time.Time{},
	}
	r.issues = append(r.issues, made)
	return made
}

func (r *Repo) label(who *account, i *issue, name string) {
	if r.labels[name] == 0 {
		r.labels[name] = r.server.nextID()
	}
	if !slices.Contains(i.labels, name) {
		i.labels, i.labelled[name] = append(i.labels, name), now()
		r.changed(who, i, "labeled", object{"label": r.labelJSON(name)})
	}
}

func checkBody(body string) error {
	if utf8.RuneCountInString(body) > 65536 {
		return invalid("Body is too long (maximum is 65536 characters)")
	}
	return nil
}

func (r *Repo) addComment(who *account, i *issue, body string) (*comment, error) {
	if strings.TrimSpace(body) == "" {
		return nil, invalid("Body cannot be blank")
	} else if err := checkBody(body); err != nil {
		return nil, err
	}
	made := &comment{id: r.server.nextID(), author: who, body: body, created: now()}
	i.comments, i.updated = append(i.comments, made), now()
	r.emit(who, "issue_comment", object{"action": "created", "issue": r.issueJSON(i), "comment": r.commentJSON(i, made)})
	return made, nil
}
