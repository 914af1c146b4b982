// Package protocol is the language of .snodo/protocol.yml: its types, its
// loader, its well-formedness rules and the arithmetic of its votes.
package protocol

import "slices"

// Path is where a repository keeps its protocol.
const Path = ".snodo/protocol.yml"

// Protocol is a team's rules for machine-made changes. Load fills in every
// default, so a nil pointer always means that the file says nothing.
type Protocol struct {
	ID                   string       `yaml:"protocol_id" json:"protocol_id" is:"required"`
	Name                 string       `yaml:"name" json:"name" is:"required"`
	Version              string       `yaml:"version" json:"version" default:"1.0.0"`
	Modes                []Mode       `yaml:"modes" json:"modes" is:"required"`
	Validators           []Validator  `yaml:"validators" json:"validators" is:"required"`
	InitialMode          string       `yaml:"initial_mode" json:"initial_mode" is:"required"`
	Policy               Policy       `yaml:"disagreement_policy" json:"disagreement_policy" default:"unanimous"`
	GlobalConstraints    []Constraint `yaml:"global_constraints" json:"global_constraints"`
	Execution            Execution    `yaml:"execution" json:"execution"`
	ProtectedPaths       []string     `yaml:"protected_paths" json:"protected_paths" is:"filled"`
	ExclusiveTools       []Grant      `yaml:"exclusive_tools" json:"exclusive_tools"`
	Modules              []Module     `yaml:"modules" json:"modules"`
	Roles                []Role       `yaml:"roles" json:"roles" is:"inert"`
	WriteAllowedPrefixes []string     `yaml:"write_allowed_prefixes" json:"write_allowed_prefixes" is:"inert" default:"[.snodo/]"`
	Queue                Queue        `yaml:"queue" json:"queue" is:"inert"`
	Metadata             Metadata     `yaml:"metadata" json:"metadata"`

	// Digest is the hex SHA-256 of the file.
	Digest string `yaml:"-" json:"-"`
}

// Execution bounds the loop and says where its result goes.
type Execution struct {
	MaxRecoveryDepth    int      `yaml:"max_recovery_depth" json:"max_recovery_depth" default:"3" min:"0" max:"20"`
	MaxTotalFixAttempts int      `yaml:"max_total_fix_attempts" json:"max_total_fix_attempts" default:"10" min:"1" max:"100"`
	MaxRetries          int      `yaml:"max_retries" json:"max_retries" default:"3" min:"0" max:"10"`
	BranchPrefix        string   `yaml:"branch_prefix" json:"branch_prefix" default:"task"`
	BranchTTLDays       int      `yaml:"branch_ttl_days" json:"branch_ttl_days" default:"7" min:"1" max:"30"`
	Delivery            Delivery `yaml:"delivery" json:"delivery"`
	DeliveryRemote      string   `yaml:"delivery_remote" json:"delivery_remote" is:"filled" default:"origin"`
	AutoMerge           *bool    `yaml:"auto_merge" json:"auto_merge"`
	PrepareCommand      *string  `yaml:"prepare_command" json:"prepare_command"`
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
	ID               string            `yaml:"mode_id" json:"mode_id" is:"required"`
	Name             string            `yaml:"name" json:"name" is:"required"`
	Description      string            `yaml:"description" json:"description"`
	Tools            []Grant           `yaml:"tools" json:"tools"`
	Validators       []string          `yaml:"validators" json:"validators"`
	Constraints      []Constraint      `yaml:"constraints" json:"constraints"`
	Transitions      map[string]string `yaml:"transitions" json:"transitions" is:"filled"`
	Coder            string            `yaml:"coder" json:"coder"`
	CoderConfig      Options           `yaml:"coder_config" json:"coder_config"`
	Delivery         Delivery          `yaml:"delivery" json:"delivery"`
	AutoMerge        *bool             `yaml:"auto_merge" json:"auto_merge"`
	MaxRecoveryDepth *int              `yaml:"max_recovery_depth" json:"max_recovery_depth" min:"0" max:"20"`
	Concurrency      *int              `yaml:"concurrency" json:"concurrency" is:"inert" min:"1"`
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
	ID              string          `yaml:"validator_id" json:"validator_id" is:"required"`
	Type            string          `yaml:"validator_type" json:"validator_type" is:"required"`
	Phase           Phase           `yaml:"evaluation_phase" json:"evaluation_phase" default:"pre_execute"`
	Criteria        []string        `yaml:"criteria" json:"criteria"`
	SeverityCap     Severity        `yaml:"severity_cap" json:"severity_cap"`
	Tools           []string        `yaml:"tools" json:"tools" oneof:"read_file read_file_lines list_files summarize_directory git_show git_log read_diff_between_refs"`
	ValidatorTools  []ValidatorTool `yaml:"validator_tools" json:"validator_tools"`
	MaxToolTurns    *int            `yaml:"max_tool_turns" json:"max_tool_turns" min:"1" max:"200"`
	Model           string          `yaml:"model" json:"model"`
	JudgesSpec      bool            `yaml:"judges_spec" json:"judges_spec"`
	CheckToolAccess bool            `yaml:"check_tool_access" json:"check_tool_access"`
	Scope           string          `yaml:"scope" json:"scope" is:"inert" default:"task" oneof:"task wave"`
	Tooling         Options         `yaml:"tooling" json:"tooling" hint:"test_command timeout test_globs"`
	Constraints     []Constraint    `yaml:"constraints" json:"constraints"`
}

// ValidatorTool names an installed tool that a judge may call.
type ValidatorTool struct {
	Name    string  `yaml:"name" json:"name" is:"required bare"`
	Options Options `yaml:"options" json:"options"`
}

// Constraint is a rule that a predicate decides, with no vote.
type Constraint struct {
	ID          string   `yaml:"constraint_id" json:"constraint_id" is:"required slug"`
	Description string   `yaml:"description" json:"description" is:"required"`
	Predicate   string   `yaml:"predicate" json:"predicate"`
	Params      Options  `yaml:"params" json:"params" hint:"scope_paths test_dir_pattern test_name_pattern patterns"`
	Expression  string   `yaml:"expression" json:"expression"`
	Severity    Severity `yaml:"severity" json:"severity" default:"blocker"`
}

// Module is a part of a monorepo with its own tests and validators.
type Module struct {
	ID            string   `yaml:"module_id" json:"module_id" is:"required slug"`
	Paths         []string `yaml:"paths" json:"paths" is:"required"`
	Tooling       Options  `yaml:"tooling" json:"tooling" hint:"test_command"`
	Validators    []string `yaml:"validators" json:"validators"`
	DecisionsPath string   `yaml:"decisions_path" json:"decisions_path"`
}

// Role documents who does what. Nothing enforces it.
type Role struct {
	ID               string   `yaml:"role_id" json:"role_id" is:"required"`
	Name             string   `yaml:"name" json:"name" is:"required"`
	Permissions      []string `yaml:"permissions" json:"permissions"`
	Responsibilities []string `yaml:"responsibilities" json:"responsibilities"`
}

// Queue configures Snodo's plan queues. It loads and has no effect here.
type Queue struct {
	NonBlocking  bool `yaml:"non_blocking" json:"non_blocking"`
	ParallelRuns int  `yaml:"parallel_runs" json:"parallel_runs" default:"1" min:"1"`
}
