// Package protocol is the language of .snodo/protocol.yml: its types, its
// loader, its well-formedness rules and the arithmetic of its votes.
package protocol

import "slices"

// Path is where a repository keeps its protocol.
const Path = ".snodo/protocol.yml"

// Protocol is a team's rules for machine-made changes. Load fills in every
// default, so a nil pointer always means that the file says nothing.
type Protocol struct {
	ID                   string       `json:"protocol_id" is:"required"`
	Name                 string       `json:"name" is:"required"`
	Version              string       `json:"version" default:"1.0.0"`
	Modes                []Mode       `json:"modes" is:"required"`
	Validators           []Validator  `json:"validators" is:"required"`
	InitialMode          string       `json:"initial_mode" is:"required"`
	Policy               Policy       `json:"disagreement_policy" default:"unanimous"`
	GlobalConstraints    []Constraint `json:"global_constraints"`
	Execution            Execution    `json:"execution"`
	ProtectedPaths       []string     `json:"protected_paths" is:"filled"`
	ExclusiveTools       []Grant      `json:"exclusive_tools"`
	Modules              []Module     `json:"modules"`
	Roles                []Role       `json:"roles" is:"inert"`
	WriteAllowedPrefixes []string     `json:"write_allowed_prefixes" is:"inert" default:"[.snodo/]"`
	Queue                Queue        `json:"queue" is:"inert"`
	Metadata             Metadata     `json:"metadata"`

	// Digest is the hex SHA-256 of the file.
	Digest string `json:"-"`
}

// Execution bounds the loop and says where its result goes.
type Execution struct {
	MaxRecoveryDepth    int      `json:"max_recovery_depth" default:"3" min:"0" max:"20"`
	MaxTotalFixAttempts int      `json:"max_total_fix_attempts" default:"10" min:"1" max:"100"`
	MaxRetries          int      `json:"max_retries" default:"3" min:"0" max:"10"`
	BranchPrefix        string   `json:"branch_prefix" default:"task"`
	BranchTTLDays       int      `json:"branch_ttl_days" default:"7" min:"1" max:"30"`
	Delivery            Delivery `json:"delivery"`
	DeliveryRemote      string   `json:"delivery_remote" is:"filled" default:"origin"`
	AutoMerge           *bool    `json:"auto_merge"`
	PrepareCommand      *string  `json:"prepare_command"`
}

// Delivery is what happens to a change that passed.
type Delivery string

// The ways to deliver.
const (
	NoDelivery    Delivery = ""
	LocalMerge    Delivery = "local_merge"
	PushBranch    Delivery = "push_branch"
	ChangeRequest Delivery = "change_request"
)

// Mode is one way of working. A run executes in exactly one.
type Mode struct {
	ID               string            `json:"mode_id" is:"required"`
	Name             string            `json:"name" is:"required"`
	Description      string            `json:"description"`
	Tools            []Grant           `json:"tools"`
	Validators       []string          `json:"validators"`
	Constraints      []Constraint      `json:"constraints"`
	Transitions      map[string]string `json:"transitions" is:"filled"`
	Coder            string            `json:"coder"`
	CoderConfig      Options           `json:"coder_config"`
	Delivery         Delivery          `json:"delivery"`
	AutoMerge        *bool             `json:"auto_merge"`
	MaxRecoveryDepth *int              `json:"max_recovery_depth" min:"0" max:"20"`
	Concurrency      *int              `json:"concurrency" is:"inert" min:"1"`
}

// Grant is a logical tool that a mode holds.
type Grant string

// The grants that change what the bot does.
const (
	GrantEdit     Grant = "edit"
	GrantReview   Grant = "review"
	GrantApprove  Grant = "approve"
	GrantMerge    Grant = "merge"
	GrantPR       Grant = "pr"
	GrantDispatch Grant = "dispatch"
)

// Holds reports whether the mode lists the grant.
func (m *Mode) Holds(grant Grant) bool { return slices.Contains(m.Tools, grant) }

// Phase is when a validator runs.
type Phase string

// The phases of a run.
const (
	PreExecute     Phase = "pre_execute"
	PostExecute    Phase = "post_execute"
	ModeTransition Phase = "mode_transition"
)

// Validator declares one voter.
type Validator struct {
	ID              string          `json:"validator_id" is:"required"`
	Type            string          `json:"validator_type" is:"required"`
	Phase           Phase           `json:"evaluation_phase" default:"pre_execute"`
	Criteria        []string        `json:"criteria"`
	SeverityCap     Severity        `json:"severity_cap"`
	Tools           []string        `json:"tools" oneof:"read_file read_file_lines list_files summarize_directory git_show git_log read_diff_between_refs"`
	ValidatorTools  []ValidatorTool `json:"validator_tools"`
	MaxToolTurns    *int            `json:"max_tool_turns" min:"1" max:"200"`
	Model           string          `json:"model"`
	JudgesSpec      bool            `json:"judges_spec"`
	CheckToolAccess bool            `json:"check_tool_access"`
	Scope           string          `json:"scope" is:"inert" default:"task" oneof:"task wave"`
	Tooling         Options         `json:"tooling" hint:"test_command timeout test_globs"`
	Constraints     []Constraint    `json:"constraints"`
}

// ValidatorTool names an installed tool that a judge may call.
type ValidatorTool struct {
	Name    string  `json:"name" is:"required bare"`
	Options Options `json:"options"`
}

// Constraint is a rule that a predicate decides, with no vote.
type Constraint struct {
	ID          string   `json:"constraint_id" is:"required slug"`
	Description string   `json:"description" is:"required"`
	Predicate   string   `json:"predicate"`
	Params      Options  `json:"params" hint:"scope_paths test_dir_pattern test_name_pattern patterns"`
	Expression  string   `json:"expression"`
	Severity    Severity `json:"severity" default:"blocker"`
}

// Module is a part of a monorepo with its own tests and validators.
type Module struct {
	ID            string   `json:"module_id" is:"required slug"`
	Paths         []string `json:"paths" is:"required"`
	Tooling       Options  `json:"tooling" hint:"test_command"`
	Validators    []string `json:"validators"`
	DecisionsPath string   `json:"decisions_path"`
}

// Role documents who does what. Nothing enforces it.
type Role struct {
	ID               string   `json:"role_id" is:"required"`
	Name             string   `json:"name" is:"required"`
	Permissions      []string `json:"permissions"`
	Responsibilities []string `json:"responsibilities"`
}

// Queue configures Snodo's plan queues. It loads and has no effect here.
type Queue struct {
	NonBlocking  bool `json:"non_blocking"`
	ParallelRuns int  `json:"parallel_runs" default:"1" min:"1"`
}
