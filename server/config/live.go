package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/snodo-bot/snodo-bot/extensions/llm"
	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/webhook"
)

// Live is the settings in force and what they connect to. When the settings
// change, the server replaces it whole.
type Live struct {
	Config *Config
	// Connections and Sources are by the host's name.
	Connections map[string]providers.Connection
	Sources     map[string]webhook.Source
	Vendors     *llm.Vendors
}

// Connect prepares the clients, and makes no call. client returns each host's
// HTTP client, given a transport that trusts the operator's authorities.
func (c *Config) Connect(client func(host string, transport http.RoundTripper) *http.Client) (*Live, error) {
	transport, err := c.Transport()
	if err != nil {
		return nil, err
	}
	live := &Live{
		Config: c, Connections: map[string]providers.Connection{}, Sources: map[string]webhook.Source{},
		Vendors: llm.New(c.Getenv, c.Endpoints),
	}
	live.Vendors.Transport = transport
	var problems []error
	for _, host := range c.Hosts {
		name := host.Kind.Name
		host.HTTP = client(name, transport)
		if live.Connections[name], live.Sources[name], err = host.Kind.Connect(host); err != nil {
			problems = append(problems, fmt.Errorf("the settings of %s: %w", name, err))
		}
	}
	return live, errors.Join(problems...)
}

// Transport trusts the system's authorities and those of SNODO_CA_FILE.
func (c *Config) Transport() (*http.Transport, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 32
	if c.CAFile == "" {
		return transport, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	authorities, err := os.ReadFile(c.CAFile)
	if err != nil {
		return nil, fmt.Errorf("SNODO_CA_FILE: %w", err)
	}
	if !roots.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("SNODO_CA_FILE: %s holds no certificate in PEM form", c.CAFile)
	}
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	return transport, nil
}
