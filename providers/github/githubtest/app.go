package githubtest

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"

	"github.com/snodo-bot/snodo-bot/providers/github"
)

func (c *call) getApp() (any, error) { return c.server.appJSON(appID, slug), nil }

func (c *call) listInstallations() (any, error) {
	return page(c, "page", c.server.installations, c.server.installationJSON), nil
}

func (c *call) getInstallation() (any, error) {
	if c.repo.installation == nil {
		return nil, notFound()
	}
	return c.server.installationJSON(c.repo.installation), nil
}

func (c *call) listRepos() (any, error) {
	repos := slices.DeleteFunc(slices.Clone(c.server.repos), func(r *Repo) bool { return !c.token.sees(r) })
	return object{"total_count": len(repos), "repositories": page(c, "page", repos, (*Repo).json)}, nil
}

func (c *call) getSelf() (any, error) {
	if c.token.installation != nil {
		return nil, refuse(http.StatusForbidden, "Resource not accessible by integration")
	}
	return c.profile(c.token.actor)
}

func (c *call) getUser() (any, error) { return c.profile(c.server.accounts[c.arg(0)]) }

func (c *call) profile(who *account) (any, error) {
	if who == nil {
		return nil, notFound()
	}
	return c.server.userJSON(who).with(object{"user_view_type": "public"}).all(nil, "bio blog company email hireable location name").
		all(0, "followers following public_gists public_repos").all(now(), "created_at updated_at"), nil
}

func (c *call) convertManifest() (any, error) {
	s := c.server
	if s.redeem(c.arg(0)) != s.account(botLogin) {
		return nil, notFound()
	}
	return s.appJSON(appID, slug).with(object{
		"pem": s.Account().PrivateKey, "webhook_secret": s.WebhookSecret, "client_id": s.ClientID, "client_secret": s.ClientSecret,
	}), nil
}

// pages are what a browser visits. Each acts as if the person had confirmed at once.
func (s *Server) pages() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /settings/apps/new", s.register)
	mux.HandleFunc("POST /organizations/{name}/settings/apps/new", s.register)
	mux.HandleFunc("GET /github-apps/"+slug+"/installations/new", func(w http.ResponseWriter, r *http.Request) {
		defer s.lock()()
		id := s.installationFor(s.account(organisation)).id
		redirect(w, r, s.app.SetupURL, url.Values{"installation_id": {text(id)}, "setup_action": {"install"}})
	})
	mux.HandleFunc("GET /login/oauth/authorize", s.authorize)
	mux.HandleFunc("POST /login/oauth/access_token", s.exchange)
	return mux
}

// register puts the posted manifest in the place of the App's.
func (s *Server) register(w http.ResponseWriter, r *http.Request) {
	var manifest github.AppManifest
	if json.Unmarshal([]byte(r.PostFormValue("manifest")), &manifest) != nil || manifest.URL == "" || manifest.Hook.URL == "" || len(manifest.Name) > 34 {
		http.Error(w, "Invalid GitHub App configuration", http.StatusUnprocessableEntity)
		return
	}
	defer s.lock()()
	s.app = manifest
	s.sendBack(w, r, manifest.RedirectURL, s.account(botLogin))
}

func (s *Server) authorize(w http.ResponseWriter, r *http.Request) {
	defer s.lock()()
	back := r.FormValue("redirect_uri")
	// An App that no manifest has described takes any callback.
	if r.FormValue("client_id") != s.ClientID || (s.app.CallbackURLs != nil && !slices.Contains(s.app.CallbackURLs, back)) {
		http.Error(w, "The redirect_uri is not associated with this application.", http.StatusBadRequest)
		return
	}
	s.sendBack(w, r, back, s.account(s.browser))
}

// exchange answers 200 whatever happens, as GitHub does.
func (s *Server) exchange(w http.ResponseWriter, r *http.Request) {
	defer s.lock()()
	id, secret, basic := r.BasicAuth()
	if !basic {
		id, secret = r.FormValue("client_id"), r.FormValue("client_secret")
	}
	reply := url.Values{"error": {"bad_verification_code"}}
	if id != s.ClientID || secret != s.ClientSecret {
		reply.Set("error", "incorrect_client_credentials")
	} else if who := s.redeem(r.FormValue("code")); who != nil && !who.isBot() {
		reply = url.Values{"access_token": {s.personalToken(who)}, "token_type": {"bearer"}}
	}
	w.Header().Set("Content-Type", "application/x-www-form-urlencoded")
	_, _ = w.Write([]byte(reply.Encode()))
}

func (s *Server) sendBack(w http.ResponseWriter, r *http.Request, to string, who *account) {
	code := rand.Text()
	s.codes[code] = who
	redirect(w, r, to, url.Values{"code": {code}, "state": {r.FormValue("state")}})
}

func (s *Server) redeem(code string) *account {
	defer delete(s.codes, code)
	return s.codes[code]
}

func redirect(w http.ResponseWriter, r *http.Request, to string, query url.Values) {
	http.Redirect(w, r, to+"?"+query.Encode(), http.StatusFound)
}
