package providers

import (
	"context"
	"net"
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

// OverHTTP reports whether git reaches the remote as a browser would.
func (r Remote) OverHTTP() bool { return r.Scheme == "https" || r.Scheme == "http" }

// Origin is the scheme, host and port of the remote's web pages. Over SSH, it is HTTPS on the same host.
func (r Remote) Origin() string {
	if !r.OverHTTP() {
		r.Scheme, r.Port = "https", ""
	}
	return r.Scheme + "://" + strings.TrimSuffix(net.JoinHostPort(r.Host, r.Port), ":")
}

// Hosts is the simple way to claim remotes: embed a list of host names in a Factory.
type Hosts []string

// ClaimsRemote reports whether the project's remote is on one of the hosts.
func (h Hosts) ClaimsRemote(_ context.Context, project Project) bool {
	remote, ok := ParseRemote(project.Remote)
	return ok && slices.ContainsFunc(h, func(host string) bool { return strings.EqualFold(host, remote.Host) })
}
