package giteatest

import (
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

func person(account *sdk.User) providers.User {
	return providers.User{ID: decimal(account.ID), Login: account.UserName}
}

// Comments lists a thread's top-level comments.
func (r *Repo) Comments(thread providers.Thread) (comments []providers.Comment) {
	for _, each := range must(r.owner().ListIssueComments(Organisation, r.Name, r.number(thread), sdk.ListIssueCommentOptions{}))(r.t) {
		comments = append(comments, providers.Comment{ID: decimal(each.ID), Author: person(each.Poster), Body: each.Body, URL: each.HTMLURL, Created: each.Created})
	}
	return comments
}

// Reactions counts those on a thread and on its comments of every sort.
func (r *Repo) Reactions(thread providers.Thread) int {
	client, number := r.owner(), r.number(thread)
	var comments []int64
	for _, each := range r.Comments(thread) {
		comments = append(comments, r.number(providers.Thread{ID: each.ID}))
	}
	if thread.Change {
		for _, review := range must(client.ListPullReviews(Organisation, r.Name, number, sdk.ListPullReviewsOptions{}))(r.t) {
			if _, id, found := strings.Cut(review.HTMLURL, "#issuecomment-"); found {
				comments = append(comments, r.number(providers.Thread{ID: id}))
			}
			for _, each := range must(client.ListPullReviewComments(Organisation, r.Name, number, review.ID))(r.t) {
				comments = append(comments, each.ID)
			}
		}
	}
	count := len(must(client.ListIssueReactions(Organisation, r.Name, number, sdk.ListIssueReactionsOptions{}))(r.t))
	for _, id := range comments {
		count += len(must(client.GetIssueCommentReactions(Organisation, r.Name, id))(r.t))
	}
	return count
}

// Changes lists every pull request, oldest first.
func (r *Repo) Changes() (changes []providers.ChangeRequest) {
	for page := 1; page != 0; {
		pulls, response, err := r.owner().ListRepoPullRequests(Organisation, r.Name,
			sdk.ListPullRequestsOptions{State: sdk.StateAll, Sort: "oldest", ListOptions: sdk.ListOptions{Page: page}})
		stage.Check(r.t, err)
		page = response.NextPage
		for _, pull := range pulls {
			id := decimal(pull.Index)
			change := providers.ChangeRequest{
				ID: id, URL: pull.HTMLURL, Reference: "#" + id, Title: strings.TrimPrefix(pull.Title, "WIP: "), Body: pull.Body, Author: person(pull.Poster),
				Base: pull.Base.Ref, Branch: pull.Head.Name, Head: pull.Head.Sha, Ref: "refs/pull/" + id + "/head",
				Fork: pull.Head.RepoID != r.id, Draft: pull.Draft, Closed: pull.State == sdk.StateClosed, Merged: pull.HasMerged,
			}
			for _, label := range pull.Labels {
				change.Labels = append(change.Labels, label.Name)
			}
			changes = append(changes, change)
		}
	}
	return changes
}

// Check is the bot's latest status on a commit.
func (r *Repo) Check(commit string) providers.Check {
	for _, status := range must(r.owner().GetCombinedStatus(Organisation, r.Name, commit))(r.t).Statuses {
		for state, name := range statusStates() {
			if status.Context == providers.Name && status.State == name {
				return providers.Check{Head: commit, State: state, Title: status.Description, URL: status.TargetURL}
			}
		}
	}
	return providers.Check{}
}

// FirstReview is the id by which Gitea's pages reply to a pull request's first review.
func (r *Repo) FirstReview(change providers.Thread) string {
	return decimal(must(r.owner().ListPullReviews(Organisation, r.Name, r.number(change), sdk.ListPullReviewsOptions{}))(r.t)[0].ID)
}
