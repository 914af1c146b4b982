package cmd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/snodo-bot/snodo-bot/extensions"
)

// maxSteps is how many verdicts and attempts a repository keeps.
const maxSteps = 2000

// stepFolder keeps finished steps as files. It is only a cache, so a step that
// cannot be read is one to do again.
type stepFolder string

func (f stepFolder) Load(_ context.Context, key string) ([]byte, error) {
	path := filepath.Join(string(f), key)
	_ = os.Chtimes(path, time.Time{}, time.Now())
	result, _ := os.ReadFile(path)
	return result, nil
}

func (f stepFolder) Save(_ context.Context, key string, result []byte) error {
	return errors.Join(os.MkdirAll(string(f), 0o700), os.WriteFile(filepath.Join(string(f), key), result, 0o600))
}

// trim drops the least recently used.
func (f stepFolder) trim() (err error) {
	entries, _ := os.ReadDir(string(f))
	if len(entries) <= maxSteps {
		return nil
	}
	var steps []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			steps = append(steps, info)
		}
	}
	slices.SortFunc(steps, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, step := range steps[min(len(steps), maxSteps):] {
		err = errors.Join(err, os.RemoveAll(filepath.Join(string(f), step.Name())))
	}
	return err
}

// tokenBudget bounds one command's tokens.
type tokenBudget struct {
	limit int64
	// setting is what the user can raise.
	setting string
	spent   atomic.Int64
}

func (b *tokenBudget) Allow(context.Context) error {
	if b.spent.Load() >= b.limit {
		return fmt.Errorf("%w: all %d tokens are used (%s)", extensions.ErrOverBudget, b.limit, b.setting)
	}
	return nil
}

func (b *tokenBudget) Spend(_ context.Context, _ string, usage extensions.Usage) error {
	b.spent.Add(usage.Total())
	return nil
}
