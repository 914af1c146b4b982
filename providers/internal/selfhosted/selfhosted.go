// Package selfhosted is what the providers share whose host anyone can run, at
// any address, and reach with a token.
package selfhosted

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/providers"
)

// Kind is a kind of host. Its name gives the variables NAME_URL, NAME_HOST and
// NAME_TOKEN, and the metadata keys name_url, name_repo and name_token.
type Kind struct {
	Name string
	// Public is the host of its public service.
	Public string
}

// parseRoot checks a host's address, and returns it with no slash at the end.
func parseRoot(address string) (*url.URL, error) {
	root, err := url.Parse(strings.TrimRight(strings.TrimSpace(address), "/"))
	if err != nil || root.Hostname() == "" || (root.Scheme != "https" && root.Scheme != "http") ||
		root.User != nil || root.RawQuery != "" || root.Fragment != "" {
		// The address is not shown, since it may hold a password.
		return nil, fmt.Errorf("the host's address must look like https://git.example.com or https://example.com/path")
	}
	return root, nil
}

// ClaimsRemote reports whether the remote is on the public service, or on the
// host that the user's environment or the protocol names.
func (k Kind) ClaimsRemote(ctx context.Context, project providers.Project) bool {
	hosts := providers.Hosts{k.Public}
	for _, address := range []string{k.userAddress(project), project.Metadata[k.Name+"_url"]} {
		if root, err := parseRoot(address); err == nil {
			hosts = append(hosts, root.Hostname())
		}
	}
	return hosts.ClaimsRemote(ctx, project)
}

// Locate returns the user's account and the repository's path on the host.
func (k Kind) Locate(project providers.Project) (account providers.Account, path string, err error) {
	remote, _ := providers.ParseRemote(project.Remote)
	root, err := k.root(project, remote)
	if err != nil {
		return account, "", err
	}
	path = remote.Path
	if remote.OverHTTP() {
		path = strings.TrimPrefix("/"+path, root.Path+"/")
	}
	path = strings.Trim(cmp.Or(project.Metadata[k.Name+"_repo"], path), "/ ")
	if parts := strings.Split(path, "/"); len(parts) < 2 || slices.Contains(parts, "..") {
		return account, "", fmt.Errorf("cannot tell the repository's name: set metadata.%s_repo to owner/name", k.Name)
	}
	account = providers.Account{URL: root.String(), Token: cmp.Or(k.variable(project, "TOKEN"), project.Metadata[k.Name+"_token"])}
	if account.Token == "" {
		return account, "", fmt.Errorf("set %s_TOKEN to an access token for %s", strings.ToUpper(k.Name), root.Host)
	}
	return account, path, nil
}

// root picks the host's address. The protocol may add a sub-path to an address
// that the user chose, but no other host, port or scheme: the token goes there.
func (k Kind) root(project providers.Project, remote providers.Remote) (*url.URL, error) {
	onPublic := remote.Host == k.Public
	remote.Host = cmp.Or(remote.Host, k.Public)
	fromRemote := remote.Origin()
	chosen := cmp.Or(k.userAddress(project), fromRemote)
	if onPublic {
		chosen = fromRemote
	}
	root, err := parseRoot(chosen)
	if err != nil {
		return nil, fmt.Errorf("%s_URL: %w", strings.ToUpper(k.Name), err)
	}
	if project.Metadata[k.Name+"_url"] == "" {
		return root, nil
	}
	named, err := parseRoot(project.Metadata[k.Name+"_url"])
	if err != nil {
		return nil, fmt.Errorf("metadata.%s_url: %w", k.Name, err)
	}
	origin := named.Scheme + "://" + strings.ToLower(named.Host)
	if origin != fromRemote && !strings.EqualFold(origin, root.Scheme+"://"+root.Host) {
		return nil, fmt.Errorf("metadata.%s_url names %s, which is not the remote's host; if you trust it with your token, set %s_URL to it",
			k.Name, origin, strings.ToUpper(k.Name))
	}
	return named, nil
}

func (k Kind) userAddress(project providers.Project) string {
	address := cmp.Or(k.variable(project, "URL"), k.variable(project, "HOST"))
	if address != "" && !strings.Contains(address, "://") {
		return "https://" + address
	}
	return address
}

func (k Kind) variable(project providers.Project, suffix string) string {
	return strings.TrimSpace(project.Getenv(strings.ToUpper(k.Name) + "_" + suffix))
}
