// Package egress is the only way out of a sandbox: an HTTP proxy that decides on
// the address it is about to dial, and adds credentials for private dependencies.
package egress

import (
	"net"
	"net/netip"
	"path"
	"slices"
	"strings"
)

// Rules say where connections may go. A host is name, name:port or *.domain.
type Rules struct {
	// Named are the operator's hosts, which may have any address. A bare * names
	// nothing, and so allows only public ones.
	Named []string
	// Public are hosts that may be reached at a public address.
	Public []string
	// Private are read with the operator's credentials.
	Private []Source
}

// Allows reports whether a host may be dialled at an address that it resolved to.
func (r Rules) Allows(host, port string, addr netip.Addr) bool {
	return r.names(host, port) || r.lists(host, port) && isPublic(addr)
}

func (r Rules) names(host, port string) bool {
	return slices.ContainsFunc(r.Named, func(pattern string) bool {
		name, _ := split(pattern)
		return name != "*" && matches(pattern, host, port)
	})
}

func (r Rules) lists(host, port string) bool {
	return slices.ContainsFunc(slices.Concat(r.Named, r.Public), func(pattern string) bool {
		return matches(pattern, host, port)
	})
}

func matches(pattern, host, port string) bool {
	name, only := split(pattern)
	matched, _ := path.Match(name, strings.ToLower(strings.TrimSuffix(host, ".")))
	return matched && (only == "" || only == port)
}

// split also takes a URL, which is what people paste.
func split(pattern string) (name, port string) {
	pattern = strings.ToLower(strings.TrimSpace(pattern))
	if _, rest, isURL := strings.Cut(pattern, "://"); isURL {
		pattern, _, _ = strings.Cut(rest, "/")
	}
	if name, port, err := net.SplitHostPort(pattern); err == nil {
		return name, port
	}
	return strings.Trim(pattern, "[]"), ""
}

// Loopback lists the rules' addresses on this machine, by port. Programs do not
// send those to a proxy, so the sandbox has to forward the ports themselves.
func (r Rules) Loopback() map[string]string {
	patterns := slices.Clone(r.Named)
	for _, source := range r.Private {
		patterns = append(patterns, source.URL)
	}
	byPort := map[string]string{}
	for _, pattern := range patterns {
		if name, port := split(pattern); port != "" && (name == "localhost" || name == "127.0.0.1") {
			byPort[port] = net.JoinHostPort(name, port)
		}
	}
	return byPort
}

func isPublic(addr netip.Addr) bool {
	within := func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(addr) }
	if addr = addr.Unmap(); within("64:ff9b::/96") { // NAT64 leads to the IPv4 address in it
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	reserved := []string{
		"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
		"168.63.129.16/32",       // Azure's agent for each machine
		"2001::/32", "2002::/16", // tunnels to IPv4
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && (addr.Is4() || within("2000::/3")) &&
		!slices.ContainsFunc(reserved, within)
}
