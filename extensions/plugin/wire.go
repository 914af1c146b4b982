// Package plugin is both ends of the plugin wire. A plugin is an MCP server on
// stdio whose tools' names say what it adds: Load installs a folder of them,
// and Serve makes one from Go extensions.
package plugin

import (
	"encoding/json"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/providers"
)

// onDemand, set to true in a tool's _meta, puts off the checkout until the tool asks for it.
const onDemand = "snodo/workspace_on_demand"

// subject is the code that a call is about.
type subject struct {
	// Workspace is a checkout's path, or else a POST to WorkspaceURL gives one.
	Workspace    string        `json:"workspace"`
	WorkspaceURL string        `json:"workspace_url"`
	DiffPath     string        `json:"diff_path"`
	ChangedFiles []string      `json:"changed_files"`
	Changes      []changedFile `json:"changes"`
}

// changedFile describes the next Bytes of the diff.
type changedFile struct {
	Path    string `json:"path"`
	OldPath string `json:"old_path"`
	Created bool   `json:"created"`
	Deleted bool   `json:"deleted"`
	Opaque  string `json:"opaque,omitempty"`
	Bytes   int    `json:"bytes"`
}

type validatorCall struct {
	subject
	Spec      string              `json:"spec"`
	Task      extensions.Task     `json:"task"`
	Phase     protocol.Phase      `json:"phase"`
	Mode      string              `json:"mode"`
	Criteria  []string            `json:"criteria"`
	Options   protocol.Options    `json:"options"`
	Validator *protocol.Validator `json:"validator"`
	Protocol  *protocol.Protocol  `json:"protocol"`
	Modules   []*protocol.Module  `json:"modules,omitempty"`
	Relay     relay               `json:"relay"`
}

// verdict is less than a Result: a plugin cannot say that tests ran, say.
type verdict struct {
	Severity      protocol.Severity  `json:"severity"`
	Justification string             `json:"justification"`
	Findings      []protocol.Finding `json:"findings,omitempty"`
}

type predicateCall struct {
	subject
	Phase  extensions.PredicatePhase `json:"phase"`
	Mode   string                    `json:"mode"`
	Params protocol.Options          `json:"params"`
	Module *protocol.Module          `json:"module,omitempty"`
}

type coderCall struct {
	Spec         string                `json:"spec"`
	Task         extensions.Task       `json:"task"`
	JobID        string                `json:"job_id"`
	Constraints  []string              `json:"constraints"`
	Instructions string                `json:"instructions"`
	Feedback     []extensions.Document `json:"feedback"`
	Workspace    string                `json:"workspace"`
	Config       protocol.Options      `json:"config"`
	Relay        relay                 `json:"relay"`
}

// toolContext is added to a judge's arguments. Every field is always written,
// so that a judge cannot supply one.
type toolContext struct {
	subject
	Spec        string           `json:"spec"`
	ValidatorID string           `json:"validator_id"`
	Options     protocol.Options `json:"options"`
}

// object is a JSON object whose values are passed on unread.
type object map[string]json.RawMessage

// toolSchema is what decides which context a validator tool can take.
type toolSchema struct {
	Properties           object          `json:"properties"`
	AdditionalProperties json.RawMessage `json:"additionalProperties"`
}

type providerCall struct {
	Remote   string            `json:"remote"`
	Metadata map[string]string `json:"metadata"`
	ID       string            `json:"id,omitempty"`
	Head     string            `json:"head,omitempty"`
	// Body is a comment's text too.
	providers.Proposal
}

type providerResult[T any] struct {
	Result *T `json:"result"`
}

// refusal is an error that a plugin reported in good order.
type refusal struct {
	// Cause classifies a provider's.
	Cause providers.Cause `json:"cause,omitempty"`
	text  string
}

func (r *refusal) Error() string { return r.text }

// Is recognises the relay's refusal, which comes back only as the plugin's words.
func (r *refusal) Is(target error) bool {
	return target == extensions.ErrOverBudget && strings.Contains(r.text, target.Error())
}

// convert moves a value into another type by way of its JSON.
func convert(from, into any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// list keeps an empty list from being written as null.
func list[T any](items []T) []T { return append([]T{}, items...) }
