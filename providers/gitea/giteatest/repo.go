package giteatest

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

// Repo is a repository of the organisation.
type Repo struct {
	// Name is its name within the organisation.
	Name   string
	t      stage.T
	server *Server
	id     int64
	hook   int64
}

// NewRepo returns a *Repo.
func (s *Server) NewRepo(t stage.T, files map[string]string) stage.Repo {
	t.Helper()
	r := &Repo{Name: fmt.Sprintf("shop-%d", s.repos.Add(1)), t: t, server: s}
	r.id = must(r.owner().CreateOrgRepo(Organisation, sdk.CreateRepoOption{Name: r.Name, Private: true, DefaultBranch: "trunk"}))(t).ID
	dir, err := os.MkdirTemp("", "gitea-seed")
	stage.Check(t, err)
	defer os.RemoveAll(dir)
	seed, err := githost.Init(dir, "trunk", files)
	stage.Check(t, err)
	_, err = seed.Git("push", "--quiet", r.GitURL(stage.Maintainer), "trunk")
	stage.Check(t, err)
	stage.Check(t, eventually(func() error {
		repo, _, err := r.owner().GetRepo(Organisation, r.Name)
		if err == nil && repo.Empty {
			return errors.New("the first push has not been taken in")
		}
		return err
	}))
	return r
}

func (r *Repo) owner() *sdk.Client { return r.server.Client(stage.Maintainer) }

func (r *Repo) number(thread providers.Thread) int64 {
	number, err := strconv.ParseInt(thread.ID, 10, 64)
	stage.Check(r.t, err)
	return number
}

func decimal(id int64) string { return strconv.FormatInt(id, 10) }

// Ref identifies the repository.
func (r *Repo) Ref() providers.RepoRef {
	return providers.RepoRef{ID: decimal(r.id), Path: Organisation + "/" + r.Name}
}

// WebURL is the repository's page.
func (r *Repo) WebURL() string { return r.server.URL + "/" + r.Ref().Path }

// ThreadURL is the page of an issue or a pull request.
func (r *Repo) ThreadURL(thread providers.Thread) string {
	if thread.Change {
		return r.WebURL() + "/pulls/" + thread.ID
	}
	return r.WebURL() + "/issues/" + thread.ID
}

// GitURL carries the person's credentials.
func (r *Repo) GitURL(who stage.Person) string { return r.gitURL(who, Organisation) }

func (r *Repo) gitURL(who stage.Person, owner string) string {
	return fmt.Sprintf("http://%s:%s@%s/%s/%s.git", who, Password, strings.TrimPrefix(r.server.URL, "http://"), owner, r.Name)
}

// SendWebhooks replaces the webhook. An empty URL leaves none.
func (r *Repo) SendWebhooks(url string) {
	if r.hook != 0 {
		done(r.owner().DeleteRepoHook(Organisation, r.Name, r.hook))(r.t)
	}
	if r.hook = 0; url != "" {
		r.hook = must(r.owner().CreateRepoHook(Organisation, r.Name, sdk.CreateHookOption{
			Type: sdk.HookTypeGitea, Active: true, Events: []string{"issues", "pull_request", "status"},
			Config: map[string]string{"url": url, "content_type": "json", "secret": WebhookSecret},
		}))(r.t).ID
	}
}

// OpenIssue opens an issue.
func (r *Repo) OpenIssue(who stage.Person, title, body string) providers.Thread {
	issue := must(r.server.Client(who).CreateIssue(Organisation, r.Name, sdk.CreateIssueOption{Title: title, Body: body}))(r.t)
	return providers.Thread{ID: decimal(issue.Index)}
}

// EditIssue lets the second of the last change pass first, as a person would: Gitea keeps no finer time.
func (r *Repo) EditIssue(who stage.Person, issue providers.Thread, body string) {
	time.Sleep(time.Until(must(r.owner().GetIssue(Organisation, r.Name, r.number(issue)))(r.t).Updated.Add(time.Second)))
	must(r.server.Client(who).EditIssue(Organisation, r.Name, r.number(issue), sdk.EditIssueOption{Body: &body}))(r.t)
}

func (r *Repo) label(name string) int64 {
	for _, label := range must(r.owner().ListRepoLabels(Organisation, r.Name, sdk.ListLabelsOptions{}))(r.t) {
		if label.Name == name {
			return label.ID
		}
	}
	return must(r.owner().CreateLabel(Organisation, r.Name, sdk.CreateLabelOption{Name: name, Color: "#1f7a6d"}))(r.t).ID
}

// Label adds a label, which is made if need be.
func (r *Repo) Label(who stage.Person, issue providers.Thread, label string) {
	must(r.server.Client(who).AddIssueLabels(Organisation, r.Name, r.number(issue), sdk.IssueLabelsOption{Labels: []int64{r.label(label)}}))(r.t)
}

// Unlabel removes a label.
func (r *Repo) Unlabel(who stage.Person, issue providers.Thread, label string) {
	done(r.server.Client(who).DeleteIssueLabel(Organisation, r.Name, r.number(issue), r.label(label)))(r.t)
}

// Close closes an issue or a pull request.
func (r *Repo) Close(who stage.Person, thread providers.Thread) {
	must(r.server.Client(who).EditIssue(Organisation, r.Name, r.number(thread), sdk.EditIssueOption{State: new(sdk.StateClosed)}))(r.t)
}

// Comment adds a comment.
func (r *Repo) Comment(who stage.Person, thread providers.Thread, body string) {
	must(r.server.Client(who).CreateIssueComment(Organisation, r.Name, r.number(thread), sdk.CreateIssueCommentOption{Body: body}))(r.t)
}

// OpenChange opens a pull request.
func (r *Repo) OpenChange(who stage.Person, proposal providers.Proposal) providers.Thread {
	option := sdk.CreatePullRequestOption{Head: proposal.Branch, Base: proposal.Base, Title: proposal.Title, Body: proposal.Body}
	if proposal.Draft {
		option.Title = "WIP: " + option.Title
	}
	for _, label := range proposal.Labels {
		option.Labels = append(option.Labels, r.label(label))
	}
	return providers.Thread{ID: decimal(must(r.server.Client(who).CreatePullRequest(Organisation, r.Name, option))(r.t).Index), Change: true}
}

// ProposeFile has the writer add a file on a new branch and open its pull request.
func (r *Repo) ProposeFile(branch, path, content string) (change providers.Thread, head string) {
	file := must(r.server.Client(stage.Writer).CreateFile(Organisation, r.Name, path, sdk.CreateFileOptions{
		FileOptions: sdk.FileOptions{NewBranchName: branch}, Content: base64.StdEncoding.EncodeToString([]byte(content)),
	}))(r.t)
	return r.OpenChange(stage.Writer, providers.Proposal{Branch: branch, Base: "trunk", Title: "Add " + path}), file.Commit.SHA
}

// Fork forks the repository, unless the person has.
func (r *Repo) Fork(who stage.Person) string {
	if _, _, err := r.server.Client(who).GetRepo(string(who), r.Name); err != nil {
		must(r.server.Client(who).CreateFork(Organisation, r.Name, sdk.CreateForkOption{}))(r.t)
	}
	return r.gitURL(who, string(who))
}

// OpenForkChange proposes a branch of the person's fork.
func (r *Repo) OpenForkChange(who stage.Person, proposal providers.Proposal) providers.Thread {
	proposal.Branch = string(who) + ":" + proposal.Branch
	return r.OpenChange(who, proposal)
}

// Retarget changes a pull request's base.
func (r *Repo) Retarget(who stage.Person, change providers.Thread, base string) {
	must(r.server.Client(who).EditPullRequest(Organisation, r.Name, r.number(change), sdk.EditPullRequestOption{Base: base}))(r.t)
}

// Review submits a review.
func (r *Repo) Review(who stage.Person, change providers.Thread, state providers.ReviewState, body string, notes ...providers.InlineNote) {
	review := sdk.CreatePullReviewOptions{Body: body, State: map[providers.ReviewState]sdk.ReviewStateType{
		providers.Approved: sdk.ReviewStateApproved, providers.ChangesRequested: sdk.ReviewStateRequestChanges, providers.Remarked: sdk.ReviewStateComment,
	}[state]}
	for _, note := range notes {
		review.Comments = append(review.Comments, sdk.CreatePullReviewComment{Path: note.Path, NewLineNum: int64(note.Line), Body: note.Body})
	}
	must(r.server.Client(who).CreatePullReview(Organisation, r.Name, r.number(change), review))(r.t)
}

// Protect lets only the maintainer push to the branch.
func (r *Repo) Protect(branch string, rules providers.BranchRules) {
	option := sdk.CreateBranchProtectionOption{
		RuleName: branch, RequireSignedCommits: rules.SignedCommits,
		EnablePush: true, EnablePushWhitelist: true, PushWhitelistUsernames: []string{string(stage.Maintainer)},
	}
	if rules.Approval {
		option.RequiredApprovals = 1
	}
	_, _ = r.owner().DeleteBranchProtection(Organisation, r.Name, branch) // there may be none
	must(r.owner().CreateBranchProtection(Organisation, r.Name, option))(r.t)
}

// ReportCI sets a status as outside CI would, with the log as its description.
func (r *Repo) ReportCI(commit, name string, state providers.CheckState, log string) {
	must(r.owner().CreateStatus(Organisation, r.Name, commit, sdk.CreateStatusOption{Context: name, Description: log, State: statusStates()[state]}))(r.t)
}

func statusStates() map[providers.CheckState]sdk.StatusState {
	return map[providers.CheckState]sdk.StatusState{
		providers.CheckRunning: sdk.StatusPending, providers.CheckWaiting: "skipped",
		providers.CheckPassed: sdk.StatusSuccess, providers.CheckFailed: sdk.StatusFailure,
	}
}
