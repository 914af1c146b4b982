package githubtest

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v4"

	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
)

// token is a person's, or an installation's.
type token struct {
	actor        *account
	installation *installation
	// repos narrows an installation's token, unless it is empty.
	repos       []*Repo
	permissions map[string]string
	expires     time.Time
}

func (s *Server) personalToken(who *account) string {
	secret := "ghp_" + rand.Text()
	s.tokens[secret] = &token{actor: who}
	return secret
}

func (s *Server) liveToken(secret string) *token {
	if t := s.tokens[secret]; t != nil && (t.installation == nil || time.Now().Before(t.expires)) {
		return t
	}
	return nil
}

func (t *token) sees(repo *Repo) bool {
	if t.installation == nil {
		return repo.role(t.actor) != "none" || t.actor.isBot()
	}
	return repo.installation == t.installation && (len(t.repos) == 0 || slices.Contains(t.repos, repo))
}

// may takes a permission such as "issues:write".
func (t *token) may(repo *Repo, permission string) bool {
	name, level, _ := strings.Cut(permission, ":")
	if t.installation == nil {
		// Only Apps write checks, and whoever can read may comment.
		return level == "read" || (name != "checks" && (name != "contents" || repo.canWrite(t.actor)))
	}
	return t.permissions[name] == "write" || t.permissions[name] == level
}

func (s *Server) checkJWT(signed string) error {
	var claims jwt.RegisteredClaims
	_, err := jwt.ParseWithClaims(signed, &claims, func(*jwt.Token) (any, error) { return &s.key.PublicKey, nil }, jwt.WithValidMethods([]string{"RS256"}))
	switch {
	case err != nil || claims.Issuer != strconv.Itoa(appID) || claims.IssuedAt == nil:
		return refuse(http.StatusUnauthorized, "A JSON web token could not be decoded")
	case claims.ExpiresAt == nil || time.Until(claims.ExpiresAt.Time) > 10*time.Minute:
		return refuse(http.StatusUnauthorized, "'Expiration time' claim ('exp') is too far in the future")
	}
	return nil
}

func (c *call) createToken() (any, error) {
	s := c.server
	made := &token{actor: s.account(botLogin), permissions: s.app.Permissions, expires: now().Add(time.Hour)}
	if made.installation = githost.Find(s.installations, func(i *installation) bool { return i.id == c.id(0) }); made.installation == nil {
		return nil, notFound()
	}
	for _, repo := range s.repos {
		if repo.installation == made.installation && (slices.Contains(c.in.IDs, repo.id) || slices.Contains(c.in.Repositories, repo.name)) {
			made.repos = append(made.repos, repo)
		}
	}
	if len(made.repos) != len(c.in.IDs)+len(c.in.Repositories) {
		return nil, refuse(http.StatusUnprocessableEntity, "There is at least one repository that does not exist or is not accessible to the parent installation.")
	}
	for name, level := range c.in.Permissions {
		if !made.may(nil, name+":"+level) {
			return nil, refuse(http.StatusUnprocessableEntity, "The permissions requested are not granted to this installation.")
		}
	}
	if c.in.Permissions != nil {
		made.permissions = c.in.Permissions
	}
	secret := fmt.Sprintf("ghs_%d_%s.%s-%s", appID, rand.Text(), rand.Text(), rand.Text())
	s.tokens[secret] = made
	return object{"token": secret, "expires_at": made.expires, "permissions": made.permissions, "repositories": each(made.repos, (*Repo).json)}, nil
}

func (s *Server) gitAccess(path, _, password string) (githost.Access, bool) {
	defer s.lock()()
	token, repo := s.liveToken(password), s.findRepo(path)
	if token == nil || repo == nil || !token.sees(repo) {
		return githost.Access{}, token != nil
	}
	access := githost.Access{
		Repo: repo.git, Write: token.may(repo, "contents:write"),
		Refuse: func(change githost.RefChange) string {
			defer s.lock()()
			_, protected := repo.rules[strings.TrimPrefix(change.Ref, "refs/heads/")]
			switch {
			case strings.HasPrefix(change.Ref, "refs/pull/"):
				return "deny updating a hidden ref"
			case protected && repo.role(token.actor) != "admin":
				return "GH006: Protected branch update failed for " + change.Ref + "."
			}
			return ""
		},
		Pushed: func(changes []githost.RefChange) {
			defer s.lock()()
			for _, change := range changes {
				repo.pushed(token.actor, repo, change)
				if repo.parent != nil {
					repo.parent.pushed(token.actor, repo, change)
				}
			}
		},
	}
	if !token.may(repo, "workflows:write") {
		access.GuardedPath = ".github/workflows"
		access.GuardedReason = "refusing to allow a GitHub App to create or update workflow without `workflows` permission"
	}
	return access, true
}
