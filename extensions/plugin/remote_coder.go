package plugin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// remoteCoder may run repository code, so each attempt gets a process of its
// own inside the checkout's sandbox.
type remoteCoder struct{ offer }

func (c remoteCoder) Implement(ctx context.Context, a extensions.Assignment) (work extensions.Work, err error) {
	settings := struct {
		Timeout int `json:"timeout_seconds"`
	}{1800}
	if a.Config.Decode(&settings) != nil || settings.Timeout < 1 {
		return work, errors.New("coder_config.timeout_seconds must be a whole number, at least 1")
	}
	// The sandbox may show the checkout at another path than Dir.
	var inside strings.Builder
	if _, err := a.Checkout.Run(ctx, extensions.Command{Args: []string{"pwd"}, Stdout: &inside, Timeout: callTimeout}); err != nil {
		return work, err
	}
	timeout := time.Duration(settings.Timeout) * time.Second
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The sandbox keeps the time, so that preparing dependencies does not count.
	timedOut := false
	running, err := launch(ctx, func(ctx context.Context, stdin, stdout *os.File) string {
		exit, err := a.Checkout.Run(ctx, extensions.Command{
			Args: []string{c.path}, Readable: []string{c.path}, Stdin: stdin, Stdout: stdout, Timeout: timeout,
		})
		if err != nil {
			return err.Error()
		}
		timedOut = exit.TimedOut
		return fmt.Sprintf("exit status %d %s %.1000s", exit.Code, exit.Limit, exit.Output)
	}, &mcp.ClientOptions{ProgressNotificationHandler: func(_ context.Context, note *mcp.ProgressNotificationClientRequest) {
		if note.Params != nil {
			a.Progress(fmt.Sprintf("%.200s", note.Params.Message))
		}
	}})
	if err != nil {
		return work, c.blame(err)
	}
	params := &mcp.CallToolParams{Name: c.tool.Name, Meta: mcp.Meta{"progressToken": "coder"}, Arguments: coderCall{
		Spec: a.Task.Text, Task: a.Task, JobID: a.JobID, Constraints: list(a.Constraints), Instructions: a.Instructions,
		Feedback: list(a.Feedback), Workspace: strings.TrimSpace(inside.String()), Config: a.Config,
		Relay: openRelay(ctx, a.Model, a.Checkout.Serve),
	}}
	err = running.call(ctx, params, func(result *mcp.CallToolResult) error { return convert(result.StructuredContent, &work) })
	running.stop()
	_ = running.session.Close() // It waits for the last progress line.
	switch {
	case err == nil:
		return work, nil
	case timedOut:
		err = fmt.Errorf("%w after %s (coder_config.timeout_seconds)", extensions.ErrOutOfTime, timeout)
	}
	return extensions.Work{}, c.blame(err)
}
