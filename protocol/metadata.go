package protocol

// Metadata is the protocol's open map, with the keys that have a meaning.
type Metadata struct {
	Provider string      `yaml:"provider" json:"provider"`
	Bot      BotSettings `yaml:"bot" json:"bot"`

	// Text holds every other key whose value is a scalar, such as gitlab_url.
	// It can hold a token, so it is never serialised.
	Text map[string]string `yaml:"-" json:"-" is:"rest"`
}

// BotSettings are a repository's own settings for the bot. They live under
// metadata so that the file stays valid for Snodo.
type BotSettings struct {
	ReviewMode     string   `yaml:"review_mode" json:"review_mode"`
	Draft          bool     `yaml:"draft" json:"draft"`
	CIChecks       []string `yaml:"ci_checks" json:"ci_checks" is:"filled"`
	CIRepair       bool     `yaml:"ci_repair" json:"ci_repair" default:"true"`
	TitlePattern   string   `yaml:"title_pattern" json:"title_pattern"`
	TrustedAuthors []string `yaml:"trusted_authors" json:"trusted_authors" is:"filled"`
	SecondApprover bool     `yaml:"second_approver" json:"second_approver" default:"true"`

	// The budgets can only lower the operator's; zero leaves them alone.
	RunTokens         int64 `yaml:"run_tokens" json:"run_tokens" min:"0"`
	DailyTokens       int64 `yaml:"daily_tokens" json:"daily_tokens" min:"0"`
	RunTimeoutMinutes int   `yaml:"run_timeout_minutes" json:"run_timeout_minutes" min:"0" max:"10080"`
}
