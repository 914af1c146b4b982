package selfhosted

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/snodo-bot/snodo-bot/providers"
)

// ErrMoved is a write that the host redirected. Left alone, net/http would turn
// it into a GET that seems to succeed.
var ErrMoved = errors.New("the repository or the host has moved; check the host's address")

// Prepare checks an account and fills in its defaults. Its client follows only
// the redirects of reads.
func (k Kind) Prepare(account providers.Account) (providers.Account, error) {
	root, err := parseRoot(cmp.Or(account.URL, "https://"+k.Public))
	if err != nil {
		return account, err
	}
	client := *cmp.Or(account.HTTP, http.DefaultClient)
	client.Timeout = cmp.Or(client.Timeout, providers.CallTimeout)
	client.CheckRedirect = func(_ *http.Request, via []*http.Request) error {
		if via[0].Method != http.MethodGet || len(via) > 5 {
			return ErrMoved
		}
		return nil
	}
	account = providers.Account{URL: root.String(), Token: strings.TrimSpace(account.Token), HTTP: &client}
	if account.Token == "" {
		return account, fmt.Errorf("the access token for %s is missing", root.Host)
	}
	return account, nil
}

// Route fills a path's %s with values that can add no segment or query.
func Route(format string, values ...string) string {
	escaped := make([]any, len(values))
	for i, value := range values {
		escaped[i] = url.PathEscape(value)
	}
	return fmt.Sprintf(format, escaped...)
}
