package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Network is the world beyond the proxy.
type Network struct {
	Lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
	// Upstream picks the operator's own proxy for a request, or nil.
	Upstream func(*http.Request) (*url.URL, error)
}

// System is this machine's resolver, and the proxy that its environment names.
func System() Network {
	return Network{Lookup: net.DefaultResolver.LookupNetIP, Upstream: http.ProxyFromEnvironment}
}

const dialTimeout = 30 * time.Second

var errRefused = errors.New("the sandbox may not reach this host")

// route is a way to a host that the rules allow. Only its addresses are dialled,
// so a name cannot resolve to something else after it was checked.
type route struct {
	host, port string
	addrs      []netip.Addr
	upstream   *url.URL
}

func (n Network) route(ctx context.Context, rules Rules, target *url.URL) (r route, err error) {
	r.host, r.port, err = net.SplitHostPort(address(target))
	// Asking for an unlisted name would itself carry data out.
	if err != nil || !isHostName(r.host) || !rules.lists(r.host, r.port) {
		return r, errRefused
	}
	if r.upstream, err = n.Upstream(&http.Request{URL: target}); err != nil {
		return r, errors.New("the server's own proxy setting is not a URL")
	}
	addrs, err := n.Lookup(ctx, "ip", r.host)
	if err != nil {
		// Behind a company's proxy, often only that proxy can resolve public names. A
		// last label that starts with a digit is an address in some other notation.
		if dot := strings.LastIndex(r.host, "."); r.upstream != nil && (rules.names(r.host, r.port) || dot > 0 && r.host[dot+1:] >= "a") {
			return r, nil
		}
		return r, fmt.Errorf("%s does not resolve", r.host)
	}
	if r.addrs = addrs; slices.ContainsFunc(addrs, func(addr netip.Addr) bool { return !rules.Allows(r.host, r.port, addr) }) {
		return r, errRefused
	}
	return r, nil
}

func isHostName(host string) bool {
	return host != "" && len(host) <= 253 && strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789.-_:") == ""
}

func (r route) dial(ctx context.Context) (conn net.Conn, err error) {
	if r.upstream != nil {
		return r.dialUpstream(ctx)
	}
	err = errRefused
	for _, addr := range r.addrs {
		dialer := net.Dialer{Timeout: dialTimeout / time.Duration(len(r.addrs))}
		if conn, err = dialer.DialContext(ctx, "tcp", net.JoinHostPort(addr.Unmap().String(), r.port)); err == nil {
			break
		}
	}
	return conn, err
}

func (r route) dialUpstream(ctx context.Context) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address(r.upstream))
	if err != nil {
		return nil, err
	}
	if r.upstream.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: r.upstream.Hostname()})
	}
	target := net.JoinHostPort(r.host, r.port)
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if user := r.upstream.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	defer time.AfterFunc(dialTimeout, func() { conn.Close() }).Stop()
	_ = request.Write(conn) // a failure shows in the answer
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // its body is the tunnel
	if err != nil || response.StatusCode != http.StatusOK {
		conn.Close()
		return nil, fmt.Errorf("the server's own proxy did not connect to %s", target)
	}
	return bufferedConn{conn, reader}, nil
}

// bufferedConn keeps the bytes that were read along with a handshake.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
