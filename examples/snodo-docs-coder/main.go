// Command snodo-docs-coder is a plugin that adds the coder one_page, which
// rewrites one file with a single model call.
package main

import (
	"context"
	"errors"
	"io/fs"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/plugin"
)

func main() {
	plugin.Serve(func(r *extensions.Registry) error { return r.Coders.Add(onePage{}, "one_page") })
}

type onePage struct{}

func (onePage) Implement(ctx context.Context, a extensions.Assignment) (extensions.Work, error) {
	config := struct{ Page string }{Page: "README.md"}
	if err := a.Config.Decode(&config); err != nil {
		return extensions.Work{}, err
	}
	page, err := fs.ReadFile(a.Checkout, config.Page)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return extensions.Work{}, err
	}
	a.Progress("rewrite " + config.Page)
	prompt := a.Task.Quote() + extensions.Quote(a.Feedback...) + extensions.Document{Label: "page", Text: string(page)}.Quote()
	response, err := a.Model.Complete(ctx, extensions.Request{
		System:   "Change the page as the task asks. Answer with the whole new page and nothing else.",
		Messages: []extensions.Message{{Text: prompt}},
	})
	if err != nil {
		return extensions.Work{}, err
	}
	return extensions.Work{
		Summary: "Rewrote " + config.Page + ".",
		Files:   []extensions.FileEdit{{Path: config.Page, Content: response.Text}},
	}, nil
}
