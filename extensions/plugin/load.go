package plugin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/providers"
)

const startTimeout = 20 * time.Second

// Load starts every plugin in dir and installs what it offers. Call it once the
// built-in names are taken. Failures are recorded in r.Plugins, and a missing
// folder is none. The plugins run until the result is closed.
func Load(ctx context.Context, dir string, r *extensions.Registry) io.Closer {
	closed, stop := context.WithCancel(context.WithoutCancel(ctx))
	loaded := &folder{stop: stop}
	entries, err := os.ReadDir(dir)
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			r.Plugins.Fail(dir, err)
		}
		return loaded
	}
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); meantToRun(path) {
			loaded.programs = append(loaded.programs, &program{path: path, slots: make(chan struct{}, maxProcesses), closed: closed})
		}
	}

	tools, failures := make([][]*mcp.Tool, len(loaded.programs)), make([]error, len(loaded.programs))
	var starting sync.WaitGroup
	for i, p := range loaded.programs {
		starting.Go(func() { tools[i], failures[i] = p.tools(ctx) })
	}
	starting.Wait()
	// In the order of their names, so that the same one always wins a name.
	for i, p := range loaded.programs {
		name, err := filepath.Base(p.path), failures[i]
		if err == nil {
			err = p.install(r, tools[i])
		}
		if err == nil {
			err = r.Plugins.Add(struct{}{}, name)
		}
		if err != nil {
			r.Plugins.Fail(name, err)
			p.stopIdle()
		}
	}
	return loaded
}

// meantToRun passes over folders, hidden files and data. A script that lacks
// its executable bit, or a broken link, is tried so that its failure shows.
func meantToRun(path string) bool {
	info, err := os.Stat(path)
	if strings.HasPrefix(filepath.Base(path), ".") || err == nil && !info.Mode().IsRegular() {
		return false
	}
	if err != nil || info.Mode()&0o111 != 0 {
		return true
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 4))
	return strings.HasPrefix(string(start), "#!") || string(start) == "\x7fELF"
}

func (p *program) tools(ctx context.Context) (tools []*mcp.Tool, err error) {
	err = p.with(ctx, startTimeout, func(ctx context.Context, running *process) error {
		return running.guard(ctx, func() error {
			for tool, err := range running.session.Tools(ctx, nil) {
				if err != nil {
					return err
				}
				tools = append(tools, tool)
			}
			if len(tools) == 0 || slices.Contains(tools, nil) {
				return errors.New("it lists no usable tools")
			}
			return nil
		})
	})
	return tools, err
}

// install adds all of a plugin's extensions, or none.
func (p *program) install(r *extensions.Registry, tools []*mcp.Tool) error {
	var pending staged
	methods := map[string][]string{}
	for _, tool := range tools {
		kind, name, _ := strings.Cut(tool.Name, ".")
		provider, method, isMethod := strings.Cut(name, ".")
		switch {
		case kind == "validator" && name != "":
			stage[extensions.Validator](&pending, &r.Validators, kind, name, remoteValidator{offer{p, tool}})
		case kind == "predicate" && name != "":
			stage[extensions.Predicate](&pending, &r.Predicates, kind, name, remotePredicate{offer{p, tool}})
		case kind == "coder" && name != "":
			stage[extensions.Coder](&pending, &r.Coders, kind, name, remoteCoder{offer{p, tool}})
		case kind == "provider" && isMethod:
			methods[provider] = append(methods[provider], method)
		default:
			// A server written for others cannot know our names, so a clash costs it only that tool.
			pending.adds = append(pending.adds, func() {
				if err := addTool(r, p, tool); err != nil {
					r.Tools.Fail(filepath.Base(p.path)+"/"+tool.Name, err)
				}
			})
		}
	}
	for name, offered := range methods {
		stage[providers.Factory](&pending, &r.Providers, "provider", name, remoteProvider{program: p, name: name, methods: offered})
	}
	if pending.err == nil {
		for _, add := range pending.adds {
			add()
		}
	}
	return pending.err
}

type staged struct {
	adds []func()
	err  error
}

func stage[T any](pending *staged, group *extensions.Group[T], kind, name string, extension T) {
	if slices.Contains(group.Names(), name) {
		pending.err = fmt.Errorf("the %s name %q is taken by a built-in or another plugin; give it another", kind, name)
	}
	pending.adds = append(pending.adds, func() { _ = group.Add(extension, name) })
}

func (p *program) stopIdle() {
	for running := p.take(); running != nil; running = p.take() {
		running.stop()
	}
}

// folder is the loaded plugins.
type folder struct {
	programs []*program
	stop     context.CancelFunc
}

func (f *folder) Close() error {
	for _, p := range f.programs {
		p.stopIdle()
	}
	f.stop()
	return nil
}
