package egress

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
)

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

// Validate reports what is wrong with the operator's entry.
func (s Source) Validate() error {
	u := s.prefix()
	if u.Host == "" || u.User != nil || u.Scheme != "https" && u.Scheme != "http" {
		return fmt.Errorf("the url of private source %q must start with https:// or http:// and hold no credentials", u.Host)
	}
	if (s.Token == "") == (s.TokenFile == "") {
		return fmt.Errorf("private source %s needs either token or token_file", s.URL)
	}
	return nil
}

// Path is the URL without its scheme, as Go writes module paths.
func (s Source) Path() string { return s.prefix().Host + s.prefix().Path }

func (s Source) prefix() *url.URL {
	u, err := url.Parse(s.URL)
	if err != nil {
		return &url.URL{}
	}
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), ".git")
	return u
}

// covers reports whether a request only reads, and stays under the prefix however
// the far end decodes its path.
func (s Source) covers(r *http.Request) bool {
	prefix := s.prefix()
	rest, under := strings.CutPrefix(r.URL.Path, prefix.Path)
	rest = strings.TrimPrefix(rest, ".git")
	if !under || r.URL.Scheme != prefix.Scheme || address(r.URL) != address(prefix) ||
		rest != "" && rest[0] != '/' || strings.Contains(rest, "..") || strings.ContainsAny(rest, `\;%`) {
		return false
	}
	if r.Method == http.MethodPost {
		return strings.HasSuffix(rest, "/git-upload-pack") && r.URL.RawQuery == "" &&
			r.Header.Get("Content-Type") == "application/x-git-upload-pack-request"
	}
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.URL.Query().Get("service") != "git-receive-pack"
}

// authorize drops every header that a download does not need, since some change
// the method, the path or the acting user at the far end.
func (s Source) authorize(r *http.Request) error {
	token := s.Token
	if s.TokenFile != "" {
		content, err := os.ReadFile(s.TokenFile)
		if err != nil {
			return fmt.Errorf("the token_file of private source %s cannot be read", s.URL)
		}
		token = strings.TrimSpace(string(content))
	}
	kept := http.Header{"Authorization": {"Bearer " + token}}
	for _, name := range []string{"Accept", "Accept-Encoding", "Content-Encoding", "Content-Type", "Git-Protocol", "Range", "User-Agent"} {
		if values := r.Header[name]; values != nil {
			kept[name] = values
		}
	}
	if r.Header = kept; s.Username != "" {
		r.SetBasicAuth(s.Username, token)
	}
	return nil
}

func address(u *url.URL) string {
	port := "80"
	if u.Scheme == "https" {
		port = "443"
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port))
}
