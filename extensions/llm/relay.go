package llm

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/extensions"
)

const (
	// maxBody is the vendors' own limit on a request.
	maxBody = 32 << 20
	// inFlight bounds how far requests that start together can overrun a budget.
	inFlight = 4
)

// relay lets a program that we do not trust use one model, and nothing else of the account.
type relay struct {
	life  context.Context
	model *model
	route *route
	token string
	slots chan struct{}
}

// relayed is a request that has been vetted.
type relayed struct {
	// action is the path after the API's version, or Gemini's method.
	action, model string
	header        http.Header
	body          []byte
}

func (m *model) Relay(ctx context.Context) (extensions.Relay, error) {
	route, err := m.vendors.route(m.Name())
	if err != nil {
		return extensions.Relay{}, err
	}
	r := &relay{ctx, m, route, "snodo-" + rand.Text(), make(chan struct{}, inFlight)}
	return extensions.Relay{Handler: r, Token: r.token, Vendor: route.vendor(), API: route.api, Model: route.model}, nil
}

func (r *relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	ctx, cancel := context.WithCancel(request.Context())
	defer cancel()
	defer context.AfterFunc(r.life, cancel)()
	if err := r.serve(ctx, w, request); err != nil {
		writeError(w, err)
	}
}

func (r *relay) serve(ctx context.Context, w http.ResponseWriter, request *http.Request) error {
	if r.life.Err() != nil || !r.admits(request) {
		return refusal(http.StatusUnauthorized, "the token is wrong, or its run has ended")
	}
	action, ok := r.action(request)
	if !ok {
		return refusal(http.StatusNotFound, "the relay serves only inference through the "+r.route.vendor()+" API, and POST /complete")
	}
	select {
	case r.slots <- struct{}{}:
		defer func() { <-r.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, maxBody))
	if err != nil {
		return refusal(http.StatusRequestEntityTooLarge, err.Error())
	}
	switch action {
	case "complete":
		return r.complete(ctx, w, body)
	case "messages/count_tokens":
		// An estimate serves its purpose, and nothing unmetered reaches the vendor.
		return writeJSON(w, map[string]int{"input_tokens": len(body) / bytesPerToken})
	}
	vetted := relayed{action: action, model: r.route.model, header: request.Header}
	if vetted.body, err = vet(body, action, r.route); err != nil {
		return refusal(http.StatusBadRequest, err.Error())
	}
	started := false
	err = r.model.metered(ctx, r.route, len(body), func(ctx context.Context, client client, saw func(string)) error {
		response, err := client.forward(ctx, vetted)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		started = true
		return pass(w, response, saw)
	})
	if started {
		return nil // the client sees for itself that the stream broke
	}
	return err
}

func (r *relay) admits(request *http.Request) bool {
	header := request.Header
	return slices.ContainsFunc([]string{
		strings.TrimPrefix(header.Get("Authorization"), "Bearer "), header.Get("X-Api-Key"), header.Get("X-Goog-Api-Key"),
	}, func(token string) bool { return subtle.ConstantTimeCompare([]byte(token), []byte(r.token)) == 1 })
}

func (r *relay) action(request *http.Request) (string, bool) {
	action := strings.TrimPrefix(strings.TrimPrefix(request.URL.Path, "/v1/"), "/")
	allowed := []string{"chat/completions", "responses"}
	switch r.route.api {
	case "anthropic":
		allowed = []string{"messages", "messages/count_tokens"}
	case "gemini":
		allowed = []string{"generateContent", "streamGenerateContent"}
		if strings.Contains(request.URL.Path, "/models/") {
			action = action[strings.LastIndex(action, ":")+1:]
		}
	}
	return action, request.Method == http.MethodPost && (action == "complete" || slices.Contains(allowed, action))
}

// complete serves plugins, which need not know the vendor.
func (r *relay) complete(ctx context.Context, w http.ResponseWriter, body []byte) error {
	var asked struct {
		Prompt string `json:"prompt"`
	}
	if json.Unmarshal(body, &asked) != nil || asked.Prompt == "" {
		return refusal(http.StatusBadRequest, `send {"prompt": "…"}`)
	}
	response, err := r.model.Complete(ctx, extensions.Request{Messages: []extensions.Message{{Text: asked.Prompt}}})
	if err != nil {
		return err
	}
	return writeJSON(w, map[string]string{"text": response.Text})
}

// pass copies an answer as it comes, and shows each of its events to saw.
func pass(w http.ResponseWriter, response *http.Response, saw func(string)) error {
	w.Header().Set("Content-Type", response.Header.Get("Content-Type"))
	if !streams(response) {
		body, err := io.ReadAll(io.LimitReader(response.Body, maxBody))
		saw(string(body))
		_, writeErr := w.Write(body)
		return cmp.Or(err, writeErr)
	}
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(nil, maxBody)
	for lines.Scan() {
		if event, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:")); ok {
			saw(string(event))
		}
		if _, err := fmt.Fprintf(w, "%s\n", lines.Bytes()); err != nil {
			return err
		}
		if len(lines.Bytes()) == 0 {
			_ = http.NewResponseController(w).Flush() // the next write reports a lost client
		}
	}
	return lines.Err()
}

func writeJSON(w http.ResponseWriter, value any) error {
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(value)
}

// refusal is an error in a shape that the clients of every vendor read.
func refusal(status int, message string) *fault {
	quoted, _ := json.Marshal(message)
	return &fault{status: status, body: fmt.Sprintf(`{"type":"error","error":{"type":"invalid_request_error","message":%s}}`, quoted)}
}

// writeError passes on the vendor's own words, which clients act on.
func writeError(w http.ResponseWriter, err error) {
	failed, ok := errors.AsType[*fault](err)
	switch {
	case errors.Is(err, extensions.ErrOverBudget):
		failed = refusal(http.StatusPaymentRequired, err.Error())
	case !ok || failed.status < http.StatusBadRequest:
		failed = refusal(http.StatusBadGateway, err.Error())
	case failed.status == http.StatusUnauthorized && failed.header != nil:
		failed = refusal(failed.status, failed.Error())
	}
	if after := failed.header.Get("Retry-After"); after != "" {
		w.Header().Set("Retry-After", after)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(failed.status)
	fmt.Fprint(w, failed.body)
}
