package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/netutil"
)

// Code in the sandbox decides how many of these there are, and the server pays for them.
const (
	maxConnections = 256
	maxRecorded    = 200
)

// Proxy serves one sandbox.
type Proxy struct {
	network Network
	refused func(host string)
	tls     *tls.Config

	mu      sync.Mutex
	rules   Rules
	reached []string
}

// New returns a proxy that allows nothing yet, and reports each host it refuses.
func New(network Network, refused func(host string)) *Proxy {
	return &Proxy{network: network, refused: refused}
}

// Allow replaces the rules. It returns the hosts, and the URLs of the private
// sources, that were reached under the old ones.
func (p *Proxy) Allow(rules Rules) (reached []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	reached, p.reached, p.rules = p.reached, nil, rules
	return reached
}

func (p *Proxy) current() Rules {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.rules
}

func (p *Proxy) record(reached string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.reached) < maxRecorded && !slices.Contains(p.reached, reached) {
		p.reached = append(p.reached, reached)
	}
}

// Serve answers a sandbox's requests with a handler until ctx ends.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) {
	server := &http.Server{
		Handler: handler, BaseContext: func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
	}
	context.AfterFunc(ctx, func() { server.Close() })
	_ = server.Serve(netutil.LimitListener(listener, maxConnections))
}

// Forward treats each connection as a tunnel to one address, until ctx ends.
func (p *Proxy) Forward(ctx context.Context, listener net.Listener, to string) {
	listener = netutil.LimitListener(listener, maxConnections)
	context.AfterFunc(ctx, func() { listener.Close() })
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			if p.tunnel(ctx, to, func() (net.Conn, error) { return conn, nil }) != nil {
				conn.Close()
			}
		}()
	}
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect {
		p.relay(w, r)
		return
	}
	err := p.tunnel(r.Context(), r.Host, func() (net.Conn, error) {
		conn, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return nil, err
		}
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
		return bufferedConn{conn, buffered.Reader}, nil
	})
	if err != nil {
		fail(w, r, err)
	}
}

func fail(w http.ResponseWriter, r *http.Request, err error) {
	status := http.StatusBadGateway
	if errors.Is(err, errRefused) {
		status = http.StatusForbidden
	}
	http.Error(w, fmt.Sprintf("snodo-bot: %s: %v", r.Host, err), status)
}

// route also notes a refusal.
func (p *Proxy) route(ctx context.Context, rules Rules, target *url.URL) (route, error) {
	way, err := p.network.route(ctx, rules, target)
	if errors.Is(err, errRefused) && isHostName(way.host) {
		host := way.host
		if way.port != "443" && way.port != "80" {
			host = address(target)
		}
		p.refused(host)
	}
	return way, err
}

// tunnel joins the connection that accept returns to an address, if that is allowed.
func (p *Proxy) tunnel(ctx context.Context, to string, accept func() (net.Conn, error)) error {
	rules := p.current()
	target, err := url.Parse("https://" + to)
	if err != nil {
		return errRefused
	}
	if i := slices.IndexFunc(rules.Private, func(s Source) bool { return address(s.prefix()) == address(target) }); i >= 0 {
		near, err := accept()
		if err == nil {
			p.intercept(ctx, near, rules.Private[i].prefix())
		}
		return err
	}
	way, err := p.route(ctx, rules, target)
	if err != nil {
		return err
	}
	far, err := way.dial(ctx)
	if err != nil {
		return err
	}
	defer far.Close()
	near, err := accept()
	if err != nil {
		return err
	}
	defer near.Close()
	defer context.AfterFunc(ctx, func() { far.Close() })()
	p.record(way.host)
	go func() {
		_, _ = io.Copy(far, near)
		if tcp, ok := far.(*net.TCPConn); !ok || tcp.CloseWrite() != nil {
			far.Close()
		}
	}()
	_, _ = io.Copy(near, far)
	return nil
}

// intercept reads the requests in a tunnel to a private source's host, in place of passing them on unseen.
func (p *Proxy) intercept(ctx context.Context, conn net.Conn, origin *url.URL) {
	ctx, cancel := context.WithCancel(ctx)
	conn = closingConn{conn, cancel}
	if origin.Scheme == "https" {
		conn = tls.Server(conn, p.tls)
	}
	Serve(ctx, &oneConn{conn, conn.LocalAddr(), ctx.Done()}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Scheme, r.URL.Host, r.URL.Opaque = origin.Scheme, origin.Host, ""
		p.relay(w, r)
	}))
}

// relay passes on one request, with credentials if a private source covers it.
func (p *Proxy) relay(w http.ResponseWriter, r *http.Request) {
	rules := p.current()
	r.Host = r.URL.Host
	reached := r.URL.Hostname()
	if i := slices.IndexFunc(rules.Private, func(s Source) bool { return s.covers(r) }); i >= 0 {
		if err := rules.Private[i].authorize(r); err != nil {
			fail(w, r, err)
			return
		}
		reached, rules = rules.Private[i].URL, Rules{Named: []string{address(r.URL)}}
	}
	way, err := p.route(r.Context(), rules, r.URL)
	if err != nil {
		fail(w, r, err)
		return
	}
	p.record(reached)
	transport := &http.Transport{DisableKeepAlives: true, DisableCompression: true, Proxy: http.ProxyURL(way.upstream)}
	if way.upstream == nil {
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return way.dial(ctx) }
	}
	(&httputil.ReverseProxy{
		Rewrite: func(*httputil.ProxyRequest) {}, Transport: transport, ErrorHandler: fail, ErrorLog: log.New(io.Discard, "", 0),
		ModifyResponse: func(response *http.Response) error {
			response.Header.Del("Set-Cookie") // a session would be as good as the token
			return nil
		},
	}).ServeHTTP(w, r)
}

// oneConn is a listener that yields one connection and then waits for its end.
type oneConn struct {
	conn net.Conn
	addr net.Addr
	done <-chan struct{}
}

func (l *oneConn) Accept() (conn net.Conn, err error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		<-l.done
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (l *oneConn) Close() error   { return nil }
func (l *oneConn) Addr() net.Addr { return l.addr }

type closingConn struct {
	net.Conn
	closed func()
}

func (c closingConn) Close() error {
	defer c.closed()
	return c.Conn.Close()
}
