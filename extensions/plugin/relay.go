package plugin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// relay is the way to the run's model, for as long as the call lasts.
type relay struct {
	URL    string `json:"url"`
	Token  string `json:"token"`
	Vendor string `json:"vendor"`
	API    string `json:"api"`
	Model  string `json:"model"`
	// Error is why there is no model. Many plugins need none.
	Error string `json:"error,omitempty"`
}

// openRelay serves the model until ctx ends.
func openRelay(ctx context.Context, model extensions.Model, serve func(context.Context, http.Handler) (string, error)) relay {
	if model == nil {
		return relay{Error: "this call has no model"}
	}
	opened, err := model.Relay(ctx)
	var url string
	if err == nil {
		url, err = serve(ctx, opened.Handler)
	}
	if err != nil {
		return relay{Error: err.Error()}
	}
	return relay{URL: url, Token: opened.Token, Vendor: opened.Vendor, API: opened.API, Model: opened.Model}
}

// Name, Complete and Relay make a relay the Model of an extension inside a plugin.
func (r relay) Name() string { return r.Vendor + "/" + r.Model }

func (r relay) Complete(ctx context.Context, request extensions.Request) (response extensions.Response, err error) {
	if r.Error != "" {
		return response, errors.New(r.Error)
	}
	if len(request.Tools) > 0 || len(request.Messages) != 1 {
		return response, fmt.Errorf("tools, or other than one message: %w", errNotInPlugin)
	}
	prompt, _ := json.Marshal(map[string]string{"prompt": strings.TrimSpace(request.System + "\n\n" + request.Messages[0].Text)})
	answer, err := post(ctx, r.URL+"/complete", r.Token, prompt)
	if err != nil {
		return response, fmt.Errorf("the model: %w", err)
	}
	response.FromModel, response.Model = true, r.Name()
	err = json.Unmarshal(answer, &response.Message)
	return response, err
}

func (r relay) Relay(context.Context) (extensions.Relay, error) {
	if r.Error != "" {
		return extensions.Relay{}, errors.New(r.Error)
	}
	target, err := url.Parse(r.URL)
	return extensions.Relay{Handler: httputil.NewSingleHostReverseProxy(target), Token: r.Token, Vendor: r.Vendor, API: r.API, Model: r.Model}, err
}

// post calls the bot from inside a plugin.
func post(ctx context.Context, address, token string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	answer, err := io.ReadAll(reply.Body)
	if reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", reply.Status, answer)
	}
	return answer, err
}
