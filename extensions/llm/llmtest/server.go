// Package llmtest is a scripted model on loopback. It speaks OpenAI's Chat
// Completions and Responses, Anthropic's Messages and Gemini's API, refuses the
// histories that they refuse, and keeps a prompt cache as they do.
package llmtest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

// Key is the only API key that a server accepts, and Model the name in its Env.
const (
	Key   = "scripted-model-key"
	Model = "openai/scripted"
)

// Server is a running model.
type Server struct {
	// URL is the root, without /v1.
	URL string

	script func(Call) Reply
	http   http.Server

	mu     sync.Mutex
	calls  []Call
	cache  map[[sha256.Size]byte]bool
	signed map[string]signature // by tool call id
}

// api is one vendor's wire format.
type api struct {
	name, toolsNamed string
	read             func(c *Call, body gjson.Result)
	// write returns the answer both as a stream's events and whole.
	write func(a answer) (events []string, whole string)
}

// answer is a reply with what the server adds to it.
type answer struct {
	Reply
	to            Call
	id, signature string
	output        int
}

// New starts a server. Concurrent requests call the script concurrently.
func New(script func(Call) Reply) *Server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	s := &Server{
		URL: "http://" + listener.Addr().String(), script: script,
		cache: map[[sha256.Size]byte]bool{}, signed: map[string]signature{},
	}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/chat/completions", s.serve(api{"chat", "tools.#.function.name", readChat, writeChat}))
	mux.Handle("POST /v1/responses", s.serve(api{"responses", "tools.#.name", readResponses, writeResponses}))
	mux.Handle("POST /v1/messages", s.serve(api{"anthropic", "tools.#.name", readAnthropic, writeAnthropic}))
	mux.Handle("POST /v1beta/models/{action}", s.serve(api{"gemini", "tools.0.functionDeclarations.#.name", readGemini, writeGemini}))
	mux.HandleFunc("POST /v1/messages/count_tokens", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"input_tokens":%d}`, r.ContentLength/4)
	})
	s.http.Handler = mux
	go func() { _ = s.http.Serve(listener) }()
	return s
}

// Env makes this server the bot's model, through Chat Completions.
func (s *Server) Env() []string {
	return []string{"SNODO_MODEL=" + Model, "OPENAI_BASE_URL=" + s.URL + "/v1", "OPENAI_API_KEY=" + Key}
}

// Getenv is an environment in which every vendor is this server.
func (s *Server) Getenv(name string) string {
	switch name {
	case "SNODO_MODEL":
		return Model
	case "OPENAI_BASE_URL":
		return s.URL + "/v1"
	case "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL":
		return s.URL
	case "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY":
		return Key
	}
	return ""
}

// Calls lists the requests that reached the script.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// Close stops the server, and drops the requests that are waiting.
func (s *Server) Close() { _ = s.http.Close() }

func (s *Server) serve(api api) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		key := cmp.Or(r.Header.Get("X-Api-Key"), r.Header.Get("X-Goog-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		if key != Key {
			refuse(w, Fail(http.StatusUnauthorized, "Incorrect API key provided: "+key))
			return
		}
		call := api.parse(r)
		number, err := s.admit(&call)
		if err != nil {
			refuse(w, Fail(http.StatusBadRequest, err.Error()))
			return
		}
		reply := s.script(call)
		select {
		case <-time.After(reply.Delay):
		case <-r.Context().Done():
		}
		if !await(r.Context(), reply.Wait) {
			return
		}
		if reply.Status != 0 {
			refuse(w, reply)
			return
		}
		events, whole := api.write(s.begin(call, number, reply))
		if !call.stream {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, whole)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for i, event := range events {
			if kind := gjson.Get(event, "type"); kind.Exists() {
				fmt.Fprintf(w, "event: %s\n", kind)
			}
			fmt.Fprintf(w, "data: %s\n\n", event)
			if i == 0 && (http.NewResponseController(w).Flush() != nil || reply.Cut || !await(r.Context(), reply.Hold)) {
				return
			}
		}
	}
}

func (a api) parse(r *http.Request) Call {
	text, _ := io.ReadAll(r.Body)
	body := gjson.ParseBytes(text)
	model, method, _ := strings.Cut(r.PathValue("action"), ":")
	call := Call{
		API: a.name, Model: cmp.Or(model, body.Get("model").Str), Body: body.Raw,
		stream: body.Get("stream").Bool() || method == "streamGenerateContent",
	}
	for _, name := range body.Get(a.toolsNamed).Array() {
		call.Tools = append(call.Tools, name.Str)
	}
	a.read(&call, body)
	call.pieces = slices.Insert(call.pieces, 0, piece{body.Get("tools").Raw + call.System, a.name != "anthropic"})
	return call
}

func await(ctx context.Context, signal <-chan struct{}) bool {
	if signal != nil {
		select {
		case <-signal:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// refuse writes an error in a shape that the clients of every vendor read.
func refuse(w http.ResponseWriter, reply Reply) {
	if reply.RetryAfter != "" {
		w.Header().Set("Retry-After", reply.RetryAfter)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(reply.Status)
	fmt.Fprint(w, fill(`{"type":"error","error":{"type":"invalid_request_error","message":%s}}`, reply.Text))
}
