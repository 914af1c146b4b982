package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/snodo-bot/snodo-bot/extensions"
)

const (
	tries        = 3
	firstBackoff = time.Second
	// patience bounds the waiting between one model's tries.
	patience = 30 * time.Second

	defaultMaxTokens = 4096
	roomToThink      = 16000

	// ownID starts the ids that we give to calls that came with none.
	ownID = "unnamed_"
)

// model is a model and its fallbacks, behind a meter.
type model struct {
	vendors *Vendors
	names   []string
	meter   extensions.Meter
}

func (m *model) Name() string { return m.names[0] }

func (m *model) Complete(ctx context.Context, request extensions.Request) (extensions.Response, error) {
	var failures []error
	for _, name := range m.names {
		route, err := m.vendors.route(name)
		if err != nil {
			return extensions.Response{}, errors.Join(append(failures, err)...)
		}
		response, err := m.persist(ctx, route, request)
		if err == nil {
			return response, nil
		}
		failures = append(failures, fmt.Errorf("%s: %w", name, err))
		if failed, ok := errors.AsType[*fault](err); !ok || !failed.transient() {
			break
		}
	}
	return extensions.Response{}, errors.Join(failures...)
}

// persist tries one model until it answers or is not worth asking again.
func (m *model) persist(ctx context.Context, r *route, request extensions.Request) (extensions.Response, error) {
	without, waited := r.quirks.known(), time.Duration(0)
	for try := 1; ; {
		response, err := m.try(ctx, r, request, without)
		failed, ok := errors.AsType[*fault](err)
		if !ok {
			return response, err
		}
		if refused := r.quirks.learn(failed) &^ without; refused != 0 {
			without |= refused
			continue
		}
		wait := max(failed.retryAfter(), firstBackoff<<(try-1))
		if waited += wait; !failed.transient() || try == tries || waited > patience {
			return response, err
		}
		if err := m.vendors.Sleep(ctx, wait); err != nil {
			return response, err
		}
		try++
	}
}

func (m *model) try(ctx context.Context, r *route, request extensions.Request, without feature) (extensions.Response, error) {
	begun, err := m.vendors.prefixes.await(ctx, r.name, request)
	if err != nil {
		return extensions.Response{}, err
	}
	defer begun(false)
	c := call{Request: request, model: r.model, without: without}
	c.MaxTokens = cmp.Or(c.MaxTokens, defaultMaxTokens)
	if without&thinkingRoom == 0 {
		c.MaxTokens += roomToThink
	}
	if without&temperature != 0 {
		c.Temperature = nil
	}
	var answer turn
	err = m.metered(ctx, r, sizeOf(request), func(ctx context.Context, client client, saw func(string)) (err error) {
		c.saw = func(event string) { begun(true); saw(event) }
		answer, err = client.complete(ctx, c)
		return err
	})
	if err != nil {
		return extensions.Response{}, err
	}
	answer.FromModel = true
	for i, use := range answer.Calls {
		answer.Calls[i].ID = cmp.Or(use.ID, fmt.Sprintf("%s%d_%d", ownID, len(request.Messages), i))
		answer.Calls[i].Arguments = cmp.Or(use.Arguments, "{}")
	}
	if answer.native != nil {
		answer.Native, err = json.Marshal(native[any]{r.model, answer.native})
	}
	return extensions.Response{Message: answer.Message, Model: r.name, Truncated: answer.truncated}, err
}

// metered is the one way to a vendor: it asks the meter, gives up on a silent
// stream, pays for whatever came and keeps the key out of the error.
func (m *model) metered(ctx context.Context, r *route, size int, exchange func(ctx context.Context, client client, saw func(event string)) error) error {
	if err := m.meter.Allow(ctx); err != nil {
		return err
	}
	client, err := r.open(m.vendors.Transport)
	if err != nil {
		return err
	}
	watched, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(m.vendors.Silence, func() { cancel(fmt.Errorf("the model sent nothing for %s", m.vendors.Silence)) })
	defer watchdog.Stop()

	var count tally
	err = exchange(watched, client, func(event string) {
		watchdog.Reset(m.vendors.Silence)
		count.see(event)
	})
	// A request that we abandon is billed all the same.
	if count.events > 0 || watched.Err() != nil {
		if err := m.meter.Spend(context.WithoutCancel(ctx), r.name, count.usage(size, err == nil)); err != nil {
			return err
		}
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return faultOf(cmp.Or(context.Cause(watched), err), r.key)
}

// call is a request as one model takes it.
type call struct {
	extensions.Request
	model   string
	without feature
	saw     func(event string)
}

// turn is a model's answer. native is its vendor's form of it.
type turn struct {
	extensions.Message
	native    any
	truncated bool
}

// native says whose turn it holds, since no other model can read its reasoning.
type native[T any] struct {
	Model string `json:"model"`
	Turn  T      `json:"turn"`
}

// nativeOf returns a turn in the vendor's form, if this model wrote it.
func nativeOf[T any](c call, message extensions.Message) (turn T, ok bool) {
	var held native[T]
	if json.Unmarshal(message.Native, &held) != nil || held.Model != c.model {
		return turn, false
	}
	return held.Turn, true
}

// acceptable replaces arguments that a vendor would refuse in a history.
func acceptable(arguments string) string {
	var object map[string]json.RawMessage
	if json.Unmarshal([]byte(arguments), &object) != nil || object == nil {
		return "{}"
	}
	return arguments
}

// resultText is never empty, and shows a failure where an API has no flag for one.
func resultText(result extensions.ToolResult) string {
	if result.Failed {
		return "Error: " + result.Text
	}
	return cmp.Or(result.Text, "(no output)")
}

func sizeOf(request extensions.Request) int {
	size := len(request.System)
	for _, tool := range request.Tools {
		size += len(tool.Description) + len(tool.Parameters)
	}
	for _, message := range request.Messages {
		size += len(message.Text)
		for _, call := range message.Calls {
			size += len(call.Arguments)
		}
		for _, result := range message.Results {
			size += len(result.Text)
		}
	}
	return size
}
