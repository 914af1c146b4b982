package gitlabtest

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/snodo-bot/snodo-bot/providers/providertest/stage"
)

// The OAuth application that every Server has.
const (
	ClientID     = "gitlab-client"
	ClientSecret = "gitlab-client-secret"
)

// BrowseAs picks who goes through the OAuth flow.
func (s *Server) BrowseAs(who stage.Person) {
	defer s.lock()()
	s.browser, s.code = who, ""
}

// oauth serves the authorization-code flow. A code works once.
func (s *Server) oauth(w http.ResponseWriter, r *http.Request) {
	defer s.lock()()
	id, secret := r.FormValue("client_id"), r.FormValue("client_secret")
	switch {
	case r.URL.Path == "/oauth/authorize" && id == ClientID && r.FormValue("response_type") == "code":
		s.code = fmt.Sprint("code-", s.id())
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+url.Values{"code": {s.code}, "state": {r.FormValue("state")}}.Encode(), http.StatusFound)
	case r.URL.Path == "/oauth/token" && id == ClientID && secret == ClientSecret && s.code != "" && r.FormValue("code") == s.code:
		s.code = ""
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": %q, "token_type": "bearer"}`, token(s.browser))
	default:
		http.Error(w, `{"error": "invalid_grant"}`, http.StatusBadRequest)
	}
}
