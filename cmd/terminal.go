package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/extensions"
	"github.com/snodo-bot/snodo-bot/extensions/secrets"
	"github.com/snodo-bot/snodo-bot/protocol"
	"github.com/snodo-bot/snodo-bot/server/config"
)

// terminal is the user's settings and extensions.
type terminal struct {
	config   *config.Config
	registry *extensions.Registry
	redactor *secrets.Redactor
	io.Closer
}

func (p *program) openTerminal(ctx context.Context) (*terminal, error) {
	settings, err := config.Load(config.Source{Environ: os.Environ(), Hosts: hostKinds(), Terminal: true})
	if err != nil {
		return nil, err
	}
	pluginDir := settings.PluginDir
	if home, err := os.UserHomeDir(); pluginDir == "" && err == nil {
		pluginDir = filepath.Join(home, ".config", "snodo-bot", "plugins")
	}
	scanner := secrets.NewScanner()
	t := &terminal{config: settings, redactor: secrets.NewRedactor(scanner, settings.Secrets()...)}
	t.registry, t.Closer, err = p.registry(ctx, pluginDir, settings.Coders, scanner)
	return t, err
}

// load reads a protocol from disk, where the user may be trying one out before committing it.
func (t *terminal) load(path string) (*protocol.Protocol, protocol.Problems, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) && path == protocolPath() {
		return nil, nil, fmt.Errorf("there is no %s; `snodo-bot init` writes one", path)
	} else if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, protocol.MaxSize+1))
	if err != nil {
		return nil, nil, err
	}
	return protocol.Load(path, data, t.registry.Catalog())
}

// projectRoot is the way from the working folder to the top of its repository,
// or the working folder itself if it is in none.
func projectRoot() string {
	dir, _ := syscall.Getwd() // os.Getwd may answer with a path through a link
	for way := "."; dir != filepath.Dir(dir); way, dir = filepath.Join(way, ".."), filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return way
		}
	}
	return "."
}

func protocolPath() string { return filepath.Join(projectRoot(), protocol.Path) }

// watch shows a job as it goes: each stage, and beneath it what happens there.
func watch() func(*engine.Record, string) {
	var shown string
	return func(record *engine.Record, line string) {
		elapsed := time.Since(record.Started).Seconds()
		if heading := report.Headline(record); heading != shown {
			shown = heading
			progress("%5.1fs  %s", elapsed, heading)
		} else {
			progress("%5.1fs    %s", elapsed, line)
		}
	}
}

// progress goes to standard error, so that standard output holds only the result.
func progress(format string, args ...any) {
	fmt.Fprintln(os.Stderr, report.Printable(fmt.Sprintf(format, args...)))
}
