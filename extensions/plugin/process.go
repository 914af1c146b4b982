package plugin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// mcpVersion has the initialize handshake, which every existing server answers.
	mcpVersion     = "2025-11-25"
	maxAnswerBytes = 16 << 20
)

// runner runs a plugin's program to its end, or until ctx ends, and says how it ended.
type runner func(ctx context.Context, stdin, stdout *os.File) (ending string)

// process is a running plugin. It serves one call at a time, so whatever goes
// wrong in it is that call's alone.
type process struct {
	session *mcp.ClientSession
	output  *meteredReader
	alive   context.Context
	kill    context.CancelFunc
	// ending can be read once ended is closed.
	ended  chan struct{}
	ending string
}

// launch starts a process, which outlives ctx.
func launch(ctx context.Context, run runner, options *mcp.ClientOptions) (*process, error) {
	stdin, requests, inErr := os.Pipe()
	answers, stdout, outErr := os.Pipe()
	if err := errors.Join(inErr, outErr); err != nil {
		_ = errors.Join(stdin.Close(), requests.Close(), answers.Close(), stdout.Close())
		return nil, err
	}
	p := &process{output: &meteredReader{ReadCloser: answers}, ended: make(chan struct{})}
	p.alive, p.kill = context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(p.alive, func() { _ = errors.Join(requests.Close(), answers.Close()) })
	go func() {
		defer close(p.ended)
		p.ending = run(p.alive, stdin, stdout)
		// An answer may still be in the pipe, so only the plugin's ends are closed.
		_ = errors.Join(stdin.Close(), stdout.Close())
	}()
	err := p.guard(ctx, func() (err error) {
		client := mcp.NewClient(&mcp.Implementation{Name: "snodo-bot", Version: "1"}, options)
		transport := &mcp.IOTransport{Reader: p.output, Writer: requests, MaxLineLength: -1}
		p.session, err = client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: mcpVersion})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("it did not start as an MCP server: %w", err)
	}
	go func() {
		_ = p.session.Wait()
		p.kill()
	}()
	return p, nil
}

// guard runs one exchange, and ends the process if that fails or outlasts ctx.
func (p *process) guard(ctx context.Context, exchange func() error) error {
	defer context.AfterFunc(ctx, p.kill)()
	p.output.read.Store(0)
	err := exchange()
	if _, orderly := errors.AsType[*refusal](err); err == nil || orderly {
		return err
	}
	p.stop()
	if ctx.Err() != nil {
		return fmt.Errorf("no answer in time: %w", ctx.Err())
	}
	return fmt.Errorf("%w (%s)", err, strings.TrimSpace(p.ending))
}

func (p *process) stop() {
	p.kill()
	<-p.ended
}

// call uses a tool. A result that read rejects is as bad as a crash.
func (p *process) call(ctx context.Context, params *mcp.CallToolParams, read func(*mcp.CallToolResult) error) error {
	return p.guard(ctx, func() error {
		result, err := p.session.CallTool(ctx, params)
		if err != nil {
			return err
		}
		if result.IsError {
			refused := &refusal{text: fmt.Sprintf("%.2000s", textOf(result))}
			_ = convert(result.StructuredContent, refused) // The cause is optional.
			return refused
		}
		if err := read(result); err != nil {
			return fmt.Errorf("unusable answer: %w", err)
		}
		return nil
	})
}

func textOf(result *mcp.CallToolResult) string {
	var parts []string
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			parts = append(parts, text.Text)
		}
	}
	return strings.Join(parts, "\n")
}

// meteredReader bounds all that a plugin sends between one call and the next,
// be it one endless line or endless notifications.
type meteredReader struct {
	io.ReadCloser
	read atomic.Int64
}

func (m *meteredReader) Read(buffer []byte) (int, error) {
	n, err := m.ReadCloser.Read(buffer)
	if m.read.Add(int64(n)) > maxAnswerBytes {
		return 0, fmt.Errorf("it printed over %d MB", maxAnswerBytes>>20)
	}
	return n, err
}
