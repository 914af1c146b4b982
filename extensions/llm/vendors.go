// Package llm puts the vendors' SDKs behind extensions.Model.
package llm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/snodo-bot/snodo-bot/protocol"
)

// Endpoint is a further OpenAI-compatible server. Its models are called Name/model.
type Endpoint struct {
	Name string `yaml:"name"`
	// URL is what comes before /chat/completions.
	URL string `yaml:"url"`
	// Key is the API key, or KeyEnv names the variable that holds it.
	Key    string `yaml:"key"`
	KeyEnv string `yaml:"key_env"`
}

// Vendors holds the operator's keys, and what has been learnt about each model.
// Its exported fields may be replaced before first use.
type Vendors struct {
	Transport http.RoundTripper
	// Sleep waits between tries.
	Sleep func(ctx context.Context, d time.Duration) error
	// Silence is how long a model may send nothing.
	Silence time.Duration

	getenv    func(string) string
	endpoints []Endpoint
	routes    sync.Map // of *route, by name
	prefixes  prefixes
}

// New reads keys and base URLs from the vendors' own variables, when they are needed.
func New(getenv func(string) string, endpoints []Endpoint) *Vendors {
	return &Vendors{
		Transport: http.DefaultTransport, Sleep: sleep, Silence: 5 * time.Minute,
		getenv: func(name string) string { return strings.TrimSpace(getenv(name)) }, endpoints: endpoints,
	}
}

// Check reports a bad model name or a missing key, without using the network.
func (v *Vendors) Check(model string) error {
	_, err := v.route(model)
	return err
}

// route is the way to one model.
type route struct {
	account
	name, model string
	quirks      quirks

	mu     sync.Mutex
	client client
}

// account is the operator's access to a vendor.
type account struct {
	// api is anthropic, gemini, responses or chat.
	api      string
	url, key string
	connect  func(account, *http.Client) (client, error)
}

// vendor is whose API the account has.
func (a account) vendor() string {
	if a.api == "responses" || a.api == "chat" {
		return "openai"
	}
	return a.api
}

// client is an SDK.
type client interface {
	// complete streams one turn, and shows each event to call.saw.
	complete(ctx context.Context, c call) (turn, error)
	// forward sends a request that another program wrote.
	forward(ctx context.Context, r relayed) (*http.Response, error)
}

func (v *Vendors) route(name string) (*route, error) {
	if name = qualified(name); name == "" {
		return nil, errors.New("no model is configured: set SNODO_MODEL to anthropic/…, openai/… or gemini/…")
	}
	if known, ok := v.routes.Load(name); ok {
		return known.(*route), nil
	}
	vendor, model, _ := strings.Cut(name, "/")
	if model == "" {
		return nil, fmt.Errorf("model %q: write it as vendor/model, where the vendor is one of %s", name, strings.Join(v.names(), ", "))
	}
	account, err := v.account(vendor, model)
	if err != nil {
		return nil, fmt.Errorf("model %q: %w", name, err)
	}
	if parsed, err := url.Parse(account.url); account.url != "" && (err != nil || parsed.Host == "" || !strings.HasPrefix(parsed.Scheme, "http")) {
		return nil, fmt.Errorf("model %q: the base URL of %s must start with http:// or https://", name, vendor)
	}
	known, _ := v.routes.LoadOrStore(name, &route{account: account, name: name, model: model})
	return known.(*route), nil
}

func (v *Vendors) account(vendor, model string) (account, error) {
	if i := slices.IndexFunc(v.endpoints, func(e Endpoint) bool { return e.Name == vendor }); i >= 0 {
		e := v.endpoints[i]
		a := account{"chat", e.URL, cmp.Or(e.Key, v.getenv(e.KeyEnv)), connectChat}
		return a, cmp.Or(need(a.url, "the endpoint's url"), need(a.key, e.KeyEnv))
	}
	switch vendor {
	case "openai":
		key := v.getenv("OPENAI_API_KEY")
		if base := v.getenv("OPENAI_BASE_URL"); base != "" {
			return account{"chat", base, key, connectChat}, nil
		}
		return account{"responses", "https://api.openai.com/v1", key, connectResponses}, need(key, "OPENAI_API_KEY")
	case "anthropic":
		key := v.getenv("ANTHROPIC_API_KEY")
		return account{"anthropic", cmp.Or(v.getenv("ANTHROPIC_BASE_URL"), "https://api.anthropic.com"), key, connectAnthropic},
			need(key, "ANTHROPIC_API_KEY")
	case "gemini":
		key := cmp.Or(v.getenv("GEMINI_API_KEY"), v.getenv("GOOGLE_API_KEY"))
		return account{"gemini", cmp.Or(v.getenv("GOOGLE_GEMINI_BASE_URL"), "https://generativelanguage.googleapis.com"), key, connectGemini},
			need(key, "GEMINI_API_KEY")
	case "bedrock":
		region := cmp.Or(v.getenv("AWS_REGION"), v.getenv("AWS_DEFAULT_REGION"))
		return account{api: "anthropic", connect: bedrockIn(region)}, need(region, "AWS_REGION")
	case "vertex":
		project := vertexProject{v.getenv("GOOGLE_CLOUD_PROJECT"), cmp.Or(v.getenv("GOOGLE_CLOUD_LOCATION"), "global")}
		a := account{api: "gemini", connect: project.gemini}
		if strings.HasPrefix(model, "claude") {
			a = account{api: "anthropic", connect: project.claude}
		}
		return a, need(project.id, "GOOGLE_CLOUD_PROJECT")
	}
	return account{}, &protocol.UnknownError{Kind: "vendor", Name: vendor, Known: v.names()}
}

func (v *Vendors) names() []string {
	names := []string{"anthropic", "openai", "gemini", "bedrock", "vertex"}
	for _, endpoint := range v.endpoints {
		names = append(names, endpoint.Name)
	}
	return names
}

func need(value, setting string) error {
	if value == "" && setting != "" {
		return fmt.Errorf("%s is not set", setting)
	}
	return nil
}

// open connects at first use. A failure is not remembered, since a cloud's
// identity service may only be late.
func (r *route) open(transport http.RoundTripper) (client, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.client == nil {
		client, err := r.connect(r.account, &http.Client{Transport: refusing{transport}})
		if err != nil {
			return nil, err
		}
		r.client = client
	}
	return r.client, nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
