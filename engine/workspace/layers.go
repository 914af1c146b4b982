package workspace

import (
	"bytes"
	"context"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/snodo-bot/snodo-bot/engine/sandbox"
	"github.com/snodo-bot/snodo-bot/extensions/project"
)

// placeLayers chooses what of the prepared state this checkout gets. A change may
// have put a file or a link where a layer goes, and then keeps its own.
func (s *session) placeLayers() {
	if s.state.built == nil {
		return
	}
	s.spec.Home = filepath.Join(s.state.built.dir, sandbox.HomeDir)
	for i, name := range s.state.Layers {
		from, parent := filepath.Join(s.state.built.dir, strconv.Itoa(i)), filepath.Join(s.spec.Dir, path.Dir(name))
		target, _ := filepath.EvalSymlinks(parent)
		_, taken := s.checkout.root.Lstat(name)
		_, notVirtualenv := os.Stat(filepath.Join(from, "pyvenv.cfg"))
		switch {
		case target != parent || !os.IsNotExist(taken):
			s.installed.digest = ""
		case notVirtualenv == nil && s.spec.Policy.Tier != sandbox.Full:
			s.installed.digest = "" // It names the folder it was made in, so this checkout makes its own.
		default:
			s.spec.Layers[name] = from
		}
	}
}

// removeLayers keeps them out of the commit, but for what a coder wrote or a lockfile that it changed.
func (s *session) removeLayers() {
	c, layers := s.checkout, maps.Clone(s.spec.Layers)
	c.mu.Lock()
	for name := range c.written {
		delete(layers, layerOf(layers, name))
	}
	c.mu.Unlock()
	for name, from := range layers {
		if project.IsManifest(name) && !bytes.Equal(hashFile(c, name), hashFile(os.DirFS(filepath.Dir(from)), filepath.Base(from))) {
			continue
		}
		unlock(c.root, name)
		_ = c.root.RemoveAll(name) // This fails if a command has replaced its folder, and then it is gone.
	}
	_ = c.root.RemoveAll(".git")
}

// layerOf returns the layer that holds a path, or ".".
func layerOf(layers map[string]string, name string) string {
	for name != "." && layers[name] == "" {
		name = path.Dir(name)
	}
	return name
}

// withoutLayers is a checkout's own files, which are what decide how it is prepared.
type withoutLayers struct{ *session }

func (w withoutLayers) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) || layerOf(w.spec.Layers, name) != "." {
		return nil, fs.ErrNotExist
	}
	// A command can make a manifest of any size, and detection reads them whole.
	if info, err := w.checkout.root.Stat(name); err == nil && info.Size() > w.checkout.repo.manager.Limits.FileBytes {
		return nil, ErrTooLarge
	}
	return w.checkout.Open(name)
}

func (w withoutLayers) Paths(ctx context.Context) ([]string, error) {
	paths, err := w.checkout.Paths(ctx)
	return slices.DeleteFunc(paths, func(name string) bool { return layerOf(w.spec.Layers, name) != "." }), err
}
