package egress

// Source is a registry or git host that needs the operator's credentials.
type Source struct {
	// URL is the prefix under which they are added.
	URL string `yaml:"url"`
	// With a Username the token is sent as its password, and otherwise as a bearer token.
	Username string `yaml:"username"`
	Token    string `yaml:"token"`
	// TokenFile is read at each request, so that the token can be rotated.
	TokenFile string `yaml:"token_file"`
}
