package egress_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/engine/sandbox/egress"
)

// echo says what it was asked, and with which credentials.
func echo(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Set-Cookie", "session=1")
	fmt.Fprintf(w, "%s %s%s", r.Host, r.Header.Get("Authorization"), r.Header.Get("Sudo"))
}

func serve(t *testing.T, handler http.Handler) *url.URL {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return &url.URL{Scheme: "http", Host: server.Listener.Addr().String()}
}

// loopback resolves every name to this machine.
func loopback(upstream *url.URL) egress.Network {
	return egress.Network{Upstream: http.ProxyURL(upstream), Lookup: func(context.Context, string, string) ([]netip.Addr, error) {
		return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
	}}
}

func proxied(t *testing.T, network egress.Network, rules egress.Rules) *http.Transport {
	proxy := egress.New(network, func(string) {})
	proxy.Allow(rules)
	return &http.Transport{Proxy: http.ProxyURL(serve(t, proxy)), DisableKeepAlives: true}
}

// ask returns the body of a success, or else the status.
func ask(t *testing.T, transport *http.Transport, method, target string) string {
	request, err := http.NewRequestWithContext(t.Context(), method, target, nil)
	require.NoError(t, err)
	request.Header = http.Header{"Content-Type": {"application/x-git-upload-pack-request"}}
	if strings.Contains(target, "/acme") {
		request.Header.Set("Sudo", "root")
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	assert.Empty(t, response.Cookies())
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return http.StatusText(response.StatusCode)
	}
	return cmp.Or(string(body), "empty")
}

func TestTheResolvedAddressDecides(t *testing.T) {
	host := "a.test:" + serve(t, http.HandlerFunc(echo)).Port()
	assert.Equal(t, host+" ", ask(t, proxied(t, loopback(nil), egress.Rules{Named: []string{"a.test"}}), "GET", "http://"+host))
	for _, scheme := range []string{"http://", "https://"} {
		assert.Equal(t, "Forbidden", ask(t, proxied(t, loopback(nil), egress.Rules{Public: []string{"*"}}), "GET", scheme+host))
	}
}

func TestAnUnlistedNameIsNotEvenResolved(t *testing.T) {
	network := loopback(nil)
	network.Lookup = func(_ context.Context, _, host string) ([]netip.Addr, error) {
		t.Errorf("looked up %s", host)
		return nil, errors.New("no such host")
	}
	assert.Equal(t, "Forbidden", ask(t, proxied(t, network, egress.Rules{Named: []string{"a.test"}}), "GET", "https://secret.b.test"))
}

func TestTheOperatorsOwnProxyIsUsed(t *testing.T) {
	plain, secure := serve(t, http.HandlerFunc(echo)), httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "tunnelled") }))
	defer secure.Close()
	company := egress.New(loopback(nil), func(string) {})
	company.Allow(egress.Rules{Named: []string{"*.test"}})
	upstream := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic dTpw" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		company.ServeHTTP(w, r)
	}))
	upstream.User = url.UserPassword("u", "p")
	network := loopback(upstream)
	network.Lookup = func(context.Context, string, string) ([]netip.Addr, error) {
		return nil, errors.New("only the proxy resolves")
	}
	transport := proxied(t, network, egress.Rules{Public: []string{"*"}})
	transport.TLSClientConfig = secure.Client().Transport.(*http.Transport).TLSClientConfig
	transport.TLSClientConfig.ServerName = "127.0.0.1"

	assert.Equal(t, "a.test:"+plain.Port()+" ", ask(t, transport, "GET", "http://a.test:"+plain.Port()))
	assert.Equal(t, "tunnelled", ask(t, transport, "GET", strings.Replace(secure.URL, "127.0.0.1", "a.test", 1)))
	for _, address := range []string{"2130706433", "0x7f.1", "localhost"} {
		assert.Equal(t, "Bad Gateway", ask(t, transport, "GET", "http://"+address+":"+plain.Port()), address)
	}
}

func TestCredentialsGoOnlyWithReadsUnderThePrefix(t *testing.T) {
	origin := serve(t, http.HandlerFunc(echo))
	tokenFile := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(tokenFile, []byte("secret\n"), 0o600))
	private := []egress.Source{{URL: origin.String() + "/acme/", TokenFile: tokenFile}}
	transport := proxied(t, loopback(nil), egress.Rules{Private: private})
	for _, request := range []string{
		"GET /acme", "GET /acme/pkg?x=1", "GET /acme%2fpkg", "GET /acme.git/info/refs?service=git-upload-pack", "POST /acme/lib.git/git-upload-pack",
	} {
		method, path, _ := strings.Cut(request, " ")
		assert.Equal(t, origin.Host+" Bearer secret", ask(t, transport, method, origin.String()+path), request)
	}
	assert.Equal(t, "empty", ask(t, transport, "HEAD", origin.String()+"/acme/pkg"))
	for _, request := range []string{
		"GET /", "GET /acme-other", "GET /acme.github", "GET /acme/../other", "GET /acme/%2e%2e/other", "GET /acme/%252e%252e/other", `GET /acme/x\y`,
		"PUT /acme/pkg", "DELETE /acme/pkg", "POST /acme/pkg", "POST /acme/lib.git/git-receive-pack",
		"GET /acme/lib.git/info/refs?service=git-receive-pack", "POST /acme/git-upload-pack?_method=DELETE",
	} {
		method, path, _ := strings.Cut(request, " ")
		assert.Equal(t, "Forbidden", ask(t, transport, method, origin.String()+path), request)
	}

	transport = proxied(t, loopback(nil), egress.Rules{Named: []string{origin.Host}, Private: private})
	assert.Equal(t, origin.Host+" ", ask(t, transport, "GET", origin.String()+"/public"))
}
