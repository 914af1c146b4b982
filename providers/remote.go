package providers

import (
	"context"
	"net/url"
	"slices"
	"strings"
)

// Remote is where a git remote points, less any credentials.
type Remote struct {
	// Scheme is "ssh" for an scp-style address too.
	Scheme string
	// Host is in lower case and has no port.
	Host, Port string
	// Path has no ".git" and no slash at either end.
	Path string
}

// ParseRemote reads an HTTPS, SSH or scp-style address. A local path is none.
func ParseRemote(address string) (Remote, bool) {
	address = strings.TrimSpace(address)
	if host, path, found := strings.Cut(address, ":"); found && !strings.Contains(host, "/") && !strings.HasPrefix(path, "//") {
		address = "ssh://" + host + "/" + path
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Hostname() == "" {
		return Remote{}, false
	}
	return Remote{
		Scheme: parsed.Scheme,
		Host:   strings.ToLower(parsed.Hostname()),
		Port:   parsed.Port(),
		Path:   strings.TrimSuffix(strings.Trim(parsed.Path, "/"), ".git"),
	}, true
}

// Hosts is the simple way to claim remotes: embed a list of host names in a Factory.
type Hosts []string

// ClaimsRemote reports whether the project's remote is on one of the hosts.
func (h Hosts) ClaimsRemote(_ context.Context, project Project) bool {
	remote, ok := ParseRemote(project.Remote)
	return ok && slices.ContainsFunc(h, func(host string) bool { return strings.EqualFold(host, remote.Host) })
}
