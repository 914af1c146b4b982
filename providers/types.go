package providers

import (
	"strings"
	"time"
)

// RepoRef identifies a repository on one connection.
type RepoRef struct {
	// ID survives a rename or a transfer.
	ID string `json:"id"`
	// Path is owner/name, with any subgroups.
	Path string `json:"path"`
	// Installation is the grant through which the bot reaches it, if the host has those.
	Installation string `json:"installation,omitempty"`
}

// Repository is what the host says of a repository now.
type Repository struct {
	RepoRef
	DefaultBranch string
	// WebURL and CloneURL are built from the operator's address for the host.
	WebURL, CloneURL string
}

// User is an account on the host.
type User struct {
	ID    string `json:"id,omitempty"`
	Login string `json:"login"`
	Bot   bool   `json:"bot,omitempty"`
}

// Is reports whether both are the same account. Old payloads carry no id.
func (u User) Is(other User) bool {
	if u.ID != "" && other.ID != "" {
		return u.ID == other.ID
	}
	return u.Login != "" && strings.EqualFold(u.Login, other.Login)
}

// Thread is the conversation of an issue or of a change request.
type Thread struct {
	ID     string `json:"id"`
	Change bool   `json:"change,omitempty"`
}

// Issue is a request for work.
type Issue struct {
	ID     string   `json:"id"`
	Title  string   `json:"title"`
	Body   string   `json:"body"`
	Author User     `json:"author"`
	Labels []string `json:"labels,omitempty"`
	URL    string   `json:"url,omitempty"`
	Closed bool     `json:"closed,omitempty"`
	// Confidential issues have fewer readers than the repository.
	Confidential bool `json:"confidential,omitempty"`
}

// Proposal asks for a change request from a branch that is already pushed.
type Proposal struct {
	Branch string `json:"branch"`
	Base   string `json:"base"`
	Title  string `json:"title"`
	Body   string `json:"body"`
	Draft  bool   `json:"draft,omitempty"`
	// Labels are added where the host permits it; a refusal is no failure.
	Labels []string `json:"labels,omitempty"`
}

// ChangeRequest is a pull request or a merge request.
type ChangeRequest struct {
	ID  string `json:"id"`
	URL string `json:"url"`
	// Reference links to it from text on the host: #7 or !7.
	Reference string   `json:"reference,omitempty"`
	Title     string   `json:"title,omitempty"`
	Body      string   `json:"body,omitempty"`
	Author    User     `json:"author,omitzero"`
	Labels    []string `json:"labels,omitempty"`
	Base      string   `json:"base,omitempty"`
	Branch    string   `json:"branch,omitempty"`
	Head      string   `json:"head,omitempty"`
	// Ref is where the target repository serves the head, for forks too.
	Ref    string `json:"ref,omitempty"`
	Fork   bool   `json:"fork,omitempty"`
	Draft  bool   `json:"draft,omitempty"`
	Closed bool   `json:"closed,omitempty"`
	Merged bool   `json:"merged,omitempty"`
}

// Discussion is what people said on a change request, oldest first.
type Discussion struct {
	Title    string    `json:"title"`
	Comments []Comment `json:"comments"`
	Reviews  []Review  `json:"reviews"`
}

// Comment is one person's text. The host's own system notes are left out.
type Comment struct {
	ID      string    `json:"id,omitempty"`
	Author  User      `json:"author"`
	Body    string    `json:"body"`
	URL     string    `json:"url,omitempty"`
	Created time.Time `json:"created,omitzero"`
	// Inline is the InlineThread that it belongs to, if any.
	Inline string `json:"inline,omitempty"`
}

// Review is a verdict on a change request.
type Review struct {
	Author User        `json:"author"`
	Body   string      `json:"body"`
	State  ReviewState `json:"state"`
	// Head is the commit that was reviewed, where the host says.
	Head string `json:"head,omitempty"`
}

// ReviewState is what a review asks for.
type ReviewState string

// The states of a review.
const (
	Approved         ReviewState = "approved"
	ChangesRequested ReviewState = "changes_requested"
	Remarked         ReviewState = "commented"
	Dismissed        ReviewState = "dismissed"
)
