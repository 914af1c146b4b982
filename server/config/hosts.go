package config

import (
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/providers"
	"github.com/snodo-bot/snodo-bot/webhook"
)

// Key is the end of a host's variable, as TOKEN is of SNODO_<HOST>_TOKEN.
type Key string

// The settings that a host can have.
const (
	URL           Key = "URL"
	Token         Key = "TOKEN"
	AppID         Key = "APP_ID"
	PrivateKey    Key = "PRIVATE_KEY"
	WebhookSecret Key = "WEBHOOK_SECRET"
	// SigningToken can take the place of a required WebhookSecret.
	SigningToken Key = "SIGNING_TOKEN"
	ClientID     Key = "CLIENT_ID"
	ClientSecret Key = "CLIENT_SECRET"
)

// HostKind is a code host that the server can connect to.
type HostKind struct {
	// Name is in lower case. It is part of the host's variables and webhook route.
	Name               string
	Required, Optional []Key
	// Connect makes no call to the host.
	Connect func(Host) (providers.Connection, webhook.Source, error)
}

// Variable is the name of one of the host's settings.
func (k HostKind) Variable(key Key) string {
	return prefix + strings.ToUpper(k.Name) + "_" + string(key)
}

// Host is the operator's settings for one code host.
type Host struct {
	Kind HostKind
	providers.Account
	WebhookSecret, SigningToken string
	// ClientID and ClientSecret let people sign in to the dashboard.
	ClientID, ClientSecret string
}

func (h *Host) settings() (settings []setting) {
	all := map[Key]setting{
		URL:           {set: into(&h.URL, webURL), help: "The host's root, with any sub-path."},
		Token:         {set: into(&h.Token, text), secret: true, help: "The access token of the bot's account."},
		AppID:         {set: into(&h.AppID, text), help: "The app's id."},
		PrivateKey:    {set: into(&h.PrivateKey, pem), secret: true, help: "The app's private key, in PEM form."},
		WebhookSecret: {set: into(&h.WebhookSecret, text), secret: true, help: "The secret that proves a webhook came from the host."},
		SigningToken:  {set: into(&h.SigningToken, text), secret: true, help: "The token that signs webhooks. It can take the place of the webhook secret."},
		ClientID:      {set: into(&h.ClientID, text), help: "The OAuth client through which people sign in to the dashboard."},
		ClientSecret:  {set: into(&h.ClientSecret, text), secret: true, help: "That client's secret."},
	}
	for _, key := range slices.Concat(h.Kind.Required, h.Kind.Optional) {
		s := all[key]
		s.name = h.Kind.Variable(key)
		settings = append(settings, s)
	}
	return settings
}

// missing names what a host that is configured at all still needs.
func (h *Host) missing(values map[string]string) (configured bool, names []string) {
	configured = slices.ContainsFunc(h.settings(), func(s setting) bool { return values[s.name] != "" })
	needed := slices.Clone(h.Kind.Required)
	if h.ClientID != "" || h.ClientSecret != "" {
		needed = append(needed, ClientID, ClientSecret)
	}
	for _, key := range needed {
		if name := h.Kind.Variable(key); configured && values[name] == "" && (key != WebhookSecret || h.SigningToken == "") {
			names = append(names, name)
		}
	}
	return configured, names
}
