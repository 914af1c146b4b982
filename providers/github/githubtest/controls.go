package githubtest

import (
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

// Deliveries waits for the webhooks that are on their way, and lists them all.
func (s *Server) Deliveries() []githost.Delivery {
	s.sender.Wait()
	return s.sender.Deliveries()
}

// Redeliver sends a delivery again, as its button on GitHub does.
func (s *Server) Redeliver(delivery githost.Delivery) {
	s.sender.Send(delivery.URL, delivery.Header, delivery.Body)
}

// ExpireTokens ends every installation token before its time.
func (s *Server) ExpireTokens() {
	defer s.lock()()
	for _, token := range s.tokens {
		token.expires = time.Time{}
	}
}

// BrowseAs picks who goes through the OAuth flow. It is the maintainer at first.
func (s *Server) BrowseAs(who stage.Person) {
	defer s.lock()()
	s.browser = who
}

// Rename renames the repository, or transfers it to another owner's installation.
func (r *Repo) Rename(path string) {
	defer r.server.lock()()
	owner, name, _ := strings.Cut(path, "/")
	r.formerPath = r.path()
	r.owner, r.name = r.server.account(stage.Person(owner)), name
	r.installation = r.server.installationFor(r.owner)
}

// Publish lets any token read the repository through the API.
func (r *Repo) Publish() {
	defer r.server.lock()()
	r.public = true
}

// Uninstall takes the repository away from the App.
func (r *Repo) Uninstall() {
	defer r.server.lock()()
	r.installation = nil
}

// ExhaustRateLimit uses up the quota of the repository's installation for a while.
func (r *Repo) ExhaustRateLimit(span time.Duration) {
	defer r.server.lock()()
	r.installation.limited = now().Add(span)
}

// ProtectByRuleset is Protect by the newer means.
func (r *Repo) ProtectByRuleset(branch string, demands providers.BranchRules) {
	defer r.server.lock()()
	r.rules[branch] = rules{BranchRules: demands, ruleset: true}
}

// AllowMerges keeps only these of "merge", "squash" and "rebase".
func (r *Repo) AllowMerges(methods ...string) {
	defer r.server.lock()()
	r.mergeMethods = methods
}

// RequireMergeQueue refuses direct merges. Nothing ever leaves the queue.
func (r *Repo) RequireMergeQueue() {
	defer r.server.lock()()
	r.mergeQueue = true
}

// QueueMerge adds a pull request to the merge queue, and returns the commit to check.
func (r *Repo) QueueMerge(who stage.Person, change providers.Thread) string {
	defer r.server.lock()()
	head, err := r.enqueue(r.server.account(who), r.find(change))
	stage.Check(r.t, err)
	return head
}

// Rerun clicks the button on the bot's check.
func (r *Repo) Rerun(who stage.Person, commit string) {
	defer r.server.lock()()
	run := r.ownCheck(commit)
	if run == nil {
		r.t.Fatalf("githubtest: %s has no check to run again", commit)
	}
	r.checked(r.server.account(who), run, "rerequested")
}

// ReportStatus plays an outside CI, which posts "pending", "success", "failure" or "error".
func (r *Repo) ReportStatus(commit, context, state, description string) {
	defer r.server.lock()()
	status := &checkRun{id: r.server.nextID(), Name: context, Head: commit, Conclusion: state, log: description, completed: now()}
	r.checks = append(r.checks, status)
	r.emit(r.server.account("ci[bot]"), "status",
		r.statusJSON(status).with(object{"sha": commit, "name": r.path(), "commit": r.commitJSON(commit), "branches": []object{}}))
}

// EditComment replaces the text of a top-level comment.
func (r *Repo) EditComment(who stage.Person, thread providers.Thread, id, body string) {
	defer r.server.lock()()
	i := r.find(thread)
	stage.Check(r.t, r.editComment(r.server.account(who), i, githost.Find(i.topLevel(), func(c *comment) bool { return text(c.id) == id }), body))
}

// Verified reports whether GitHub shows the commit as Verified.
func (r *Repo) Verified(commit string) bool {
	defer r.server.lock()()
	return r.verified[commit]
}
