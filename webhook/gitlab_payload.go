package webhook

import (
	"encoding/json"
	"time"
)

type gitlabPayload struct {
	Kind string `json:"object_kind"`
	Type string `json:"event_type"`
	User struct {
		ID       int
		Username string
	}
	Project struct {
		ID   json.Number
		Path string `json:"path_with_namespace"`
	}
	Item         gitlabItem `json:"object_attributes"`
	Issue        gitlabItem
	MergeRequest gitlabItem `json:"merge_request"`
	Labels       gitlabLabels
	Changes      struct {
		Labels  struct{ Previous, Current gitlabLabels }
		Draft   struct{ Previous, Current bool }
		Target  *struct{} `json:"target_branch"`
		Updated *struct{} `json:"updated_at"`
	}
	// A job has these.
	SHA, Ref  string
	JobStatus string `json:"build_status"`
}

// gitlabItem is an issue, a merge request, a note or a pipeline.
type gitlabItem struct {
	ID, IID                                int
	Action, Title, Description, State, URL string
	Note, OldRev, SHA, Type                string
	Status, Source                         any // words on a pipeline, objects elsewhere
	Confidential, Internal, System         bool
	Labels                                 gitlabLabels
	AuthorID                               int                 `json:"author_id"`
	DiscussionID                           string              `json:"discussion_id"`
	Created                                string              `json:"created_at"`
	Updated                                string              `json:"updated_at"`
	LastCommit                             struct{ ID string } `json:"last_commit"`
}

type gitlabLabels []struct{ Title string }

func (l gitlabLabels) titles() (titles []string) {
	for _, label := range l {
		titles = append(titles, label.Title)
	}
	return titles
}

// gitlabTime reads each form that payloads use. Any other is the zero time.
func gitlabTime(text string) time.Time {
	for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05 UTC", "2006-01-02 15:04:05 -0700"} {
		if at, err := time.Parse(layout, text); err == nil {
			return at
		}
	}
	return time.Time{}
}
