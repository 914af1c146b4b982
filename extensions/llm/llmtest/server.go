// Package llmtest is a scripted model on loopback. It speaks OpenAI's Chat
// Completions and Responses, Anthropic's Messages and Gemini's API, refuses the
// histories that they refuse, and keeps a prompt cache as they do.
package llmtest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// Key is the only API key that a server accepts, and Model the name in its Env.
const (
	Key   = "scripted-model-key"
	Model = "openai/scripted"
)

// The vendors cache no prefix shorter than this many tokens.
const minCached = 1024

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

type signature struct{ model, text string }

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

// admit checks a call, counts its tokens and records it.
func (s *Server) admit(c *Call) (number int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.check(c); err != nil {
		return 0, err
	}
	c.prefixes(func(hash [sha256.Size]byte, tokens int, _ bool) {
		if c.Input = tokens; s.cache[hash] {
			c.Cached = tokens
		}
	})
	s.calls = append(s.calls, *c)
	return len(s.calls), nil
}

func (s *Server) check(c *Call) error {
	switch {
	case !gjson.Valid(c.Body) || c.Model == "" || len(c.Messages) == 0:
		return errors.New("the body must be JSON with a model and messages")
	case c.API == "anthropic" && strings.Count(c.Body, `"cache_control":`) > 4:
		return errors.New("a maximum of 4 blocks with cache_control may be provided")
	}
	var open []extensions.ToolCall
	for _, message := range c.Messages {
		for i, result := range message.Results {
			at := slices.IndexFunc(open, func(call extensions.ToolCall) bool { return call.ID == result.Call.ID })
			if at < 0 {
				return fmt.Errorf("the result for %q answers no tool call", result.Call.ID)
			}
			message.Results[i].Call = open[at]
			open = slices.Delete(open, at, at+1)
		}
		if len(open) > 0 {
			break
		}
		for _, call := range message.Calls {
			if !gjson.Valid(call.Arguments) || !gjson.Parse(call.Arguments).IsObject() {
				return fmt.Errorf("the arguments of %q are not a JSON object", call.ID)
			}
			if signed, ok := s.signed[call.ID]; ok && strings.Contains(c.Body, signed.text) != (signed.model == c.Model) {
				return fmt.Errorf("the reasoning behind %q is missing, or is another model's", call.ID)
			}
			open = append(open, call)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("the tool call %q has no result", open[0].ID)
	}
	return nil
}

// begin starts a response. Only from now on can the cache serve its input.
func (s *Server) begin(c Call, number int, reply Reply) answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.prefixes(func(hash [sha256.Size]byte, tokens int, cacheable bool) {
		if cacheable && tokens >= minCached {
			s.cache[hash] = true
		}
	})
	a := answer{Reply: reply, to: c, id: fmt.Sprint(number)}
	a.output = 1 + len(textOf(extensions.Message{Text: reply.Text, Calls: reply.Calls}))/4
	if reply.Reasoning {
		a.signature = fmt.Sprintf("thought%09d", number) // valid base64, as Gemini's are
	}
	a.Calls = slices.Clone(reply.Calls)
	for i := range a.Calls {
		a.Calls[i].ID = fmt.Sprintf("call_%d_%d", number, i)
		if reply.Reasoning {
			s.signed[a.Calls[i].ID] = signature{c.Model, a.signature}
		}
	}
	return a
}

func (c *Call) prefixes(visit func(hash [sha256.Size]byte, tokens int, cacheable bool)) {
	hash, size := sha256.Sum256([]byte(c.Model)), 0
	for _, piece := range c.pieces {
		hash, size = sha256.Sum256(append(hash[:], piece.text...)), size+len(piece.text)
		visit(hash, (size+3)/4, piece.cacheable)
	}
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
