package protocol

// Metadata is the protocol's open map, with the keys that have a meaning.
type Metadata struct {
	Provider string      `json:"provider"`
	Bot      BotSettings `json:"bot"`

	// Text holds every other key whose value is a scalar, such as gitlab_url.
	// It can hold a token, so it is never serialised.
	Text map[string]string `json:"-" is:"rest"`
}

// BotSettings are a repository's own settings for the bot. They live under
// metadata so that the file stays valid for Snodo.
type BotSettings struct {
	ReviewMode     string   `json:"review_mode"`
	Draft          bool     `json:"draft"`
	CIChecks       []string `json:"ci_checks" is:"filled"`
	CIRepair       bool     `json:"ci_repair" default:"true"`
	TitlePattern   string   `json:"title_pattern"`
	TrustedAuthors []string `json:"trusted_authors" is:"filled"`
	SecondApprover bool     `json:"second_approver" default:"true"`

	// The budgets can only lower the operator's; zero leaves them alone.
	RunTokens         int64 `json:"run_tokens" min:"0"`
	DailyTokens       int64 `json:"daily_tokens" min:"0"`
	RunTimeoutMinutes int   `json:"run_timeout_minutes" min:"0" max:"10080"`
}
