// Command snodo-folder-provider is a plugin that adds the provider folder, a
// toy code host that keeps each change request as a Markdown file.
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/plugin"
	"github.com/snodo-bot/snodo-bot/providers"
)

func main() {
	plugin.Serve(func(r *extensions.Registry) error {
		return r.Providers.Add(factory{providers.Hosts{"git.example.test"}}, "folder")
	})
}

// factory claims the remotes on its Hosts.
type factory struct{ providers.Hosts }

func (factory) New(_ context.Context, project providers.Project) (providers.CodeHostProvider, error) {
	dir := project.Getenv("SNODO_PLUGIN_FOLDER")
	if !filepath.IsAbs(dir) {
		return nil, errors.New("set SNODO_PLUGIN_FOLDER to the absolute path of a folder for change requests")
	}
	return folder(dir), os.MkdirAll(dir, 0o755)
}

// folder uses a change request's branch as its id.
type folder string

func (f folder) file(id string) string { return filepath.Join(string(f), url.PathEscape(id)+".md") }

func (f folder) CreateChangeRequest(_ context.Context, p providers.Proposal) (providers.ChangeRequest, error) {
	_, err := os.Stat(f.file(p.Branch))
	if errors.Is(err, fs.ErrNotExist) {
		err = os.WriteFile(f.file(p.Branch), fmt.Appendf(nil, "# %s\n\n%s\n", p.Title, p.Body), 0o644)
	}
	link := url.URL{Scheme: "file", Path: f.file(p.Branch)}
	return providers.ChangeRequest{ID: p.Branch, URL: link.String(), Branch: p.Branch, Base: p.Base}, failure("create", err)
}

func (f folder) Comment(_ context.Context, id, body string) error {
	file, err := os.OpenFile(f.file(id), os.O_APPEND|os.O_WRONLY, 0)
	if err == nil {
		_, err = fmt.Fprintf(file, "\n---\n\n%s\n", body)
		err = errors.Join(err, file.Close())
	}
	return failure("comment", err)
}

func (f folder) Approve(ctx context.Context, id, head, body string) error {
	return f.Comment(ctx, id, "Approved "+head+". "+body)
}

func (f folder) RequestChanges(ctx context.Context, id, head, body string) error {
	return f.Comment(ctx, id, "Changes requested on "+head+". "+body)
}

func (f folder) ReadDiscussion(_ context.Context, id string) (providers.Discussion, error) {
	text, err := os.ReadFile(f.file(id))
	return providers.Discussion{Title: id, Comments: []providers.Comment{{Body: string(text)}}}, failure("read", err)
}

func (folder) ReadDiff(context.Context, string) (string, error) {
	return "", failure("read a diff", errors.ErrUnsupported)
}

func (folder) Merge(context.Context, string, string) (bool, error) {
	return false, failure("merge", errors.ErrUnsupported)
}

// failure gives an error the cause that tells the bot whether to try again.
func failure(op string, err error) error {
	cause := providers.Refused
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		cause = providers.NotFound
	case errors.Is(err, errors.ErrUnsupported):
		cause = providers.Unsupported
	}
	return &providers.ProviderError{Op: op, Cause: cause, Err: err}
}
