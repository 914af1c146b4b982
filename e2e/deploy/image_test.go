package deploy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/internal/testenv"
)

func TestSlowImage(t *testing.T) {
	testenv.Slow(t)
	b := newBuilder(t)
	b.run(slices.Concat([]string{"build", "--tag=localhost/default", "--build-arg=VERSION=v1.2.3"}, b.flags, []string{"."})...)
	container := b.run("from", "localhost/default")
	image := parse[struct {
		Docker struct {
			Config struct {
				Env         []string       `yaml:"Env"`
				Entrypoint  []string       `yaml:"Entrypoint"`
				Cmd         []string       `yaml:"Cmd"`
				Volumes     map[string]any `yaml:"Volumes"`
				Healthcheck struct {
					Test []string `yaml:"Test"`
				} `yaml:"Healthcheck"`
			}
		} `yaml:"Docker"`
	}](t, b.run("inspect", container)).Docker.Config
	inside := func(args ...string) []string { return append([]string{"run", container, "--"}, args...) }

	assert.Len(t, image.Volumes, 1)
	assert.Equal(t, "10001", b.run(inside("id", "-u")...))
	assert.Equal(t, "snodo-bot v1.2.3", b.run(inside(append(image.Entrypoint, "version")...)...))
	assert.Contains(t, b.run(inside(append(image.Entrypoint, "demo", "--once")...)...), demoPassed)

	// A chroot can have no user namespace, so the rest runs under a root that is really moved.
	root := b.run("mount", container)
	contained := func(t *testing.T, masked, script string) string {
		cmd := command(t, "unshare", "--mount", "--pid", "--net", "--fork", "sh", "e2e/deploy/testdata/container.sh", root, masked, script)
		cmd.Env = append([]string{"HOME=/home/snodo"}, image.Env...)
		return output(t, cmd)
	}
	require.Len(t, image.Healthcheck.Test, 2)
	serve := fmt.Sprintf(`healthy() { (%s) >/dev/null; }
		if healthy; then echo healthy with no server; exit 1; fi
		%s >&2 &
		for try in $(seq 900); do healthy && break; kill -0 $!; sleep 0.1; done
		healthy && curl -fsS 127.0.0.1:8080/readyz`, image.Healthcheck.Test[1], strings.Join(append(image.Entrypoint, image.Cmd...), " "))

	t.Run("serves in the full tier with no capability", func(t *testing.T) {
		assert.Contains(t, contained(t, "", serve), `"sandbox":"full"`)
	})
	t.Run("serves in the basic tier while /proc is masked", func(t *testing.T) {
		assert.Contains(t, contained(t, "/proc/sys", serve), `"sandbox":"basic"`)
	})
	t.Run("tests Go, Node and Python repositories", func(t *testing.T) {
		contained(t, "", read(t, "e2e/deploy/testdata/toolchains.sh"))
	})
}

func TestSlowReleasedSlimImage(t *testing.T) {
	testenv.Slow(t)
	b := newBuilder(t)
	// goreleaser calls "docker buildx build . -t NAME FLAGS --load", which differs from buildah only in its ends.
	docker := write(t, "docker", fmt.Sprintf(`#!/bin/bash
		[[ "$1 $2 $3" == "buildx build ." ]] || exit 0
		flags=(); for flag in "${@:4}"; do [[ $flag == --load ]] || flags+=("$flag"); done
		exec buildah %s build --tag=localhost/released %s "${flags[@]}" .`, strings.Join(b.store, " "), strings.Join(b.flags, " ")))
	release(t, filepath.Dir(docker)+":"+os.Getenv("PATH"))

	container := b.run("from", "localhost/released")
	assert.Equal(t, "snodo-bot v"+releaseVersion, b.run("run", container, "snodo-bot", "version"))
	assert.Contains(t, b.run("run", container, "snodo-bot", "demo", "--once"), demoPassed)
	assert.Empty(t, b.run("run", container, "sh", "-c", "command -v go || true"))
}

// builder is buildah with stand-ins for the Dockerfile's base images, so that it needs no registry.
type builder struct {
	t *testing.T
	// store comes before every command, and flags go with a build.
	store, flags []string
}

func newBuilder(t *testing.T) *builder {
	if os.Geteuid() != 0 {
		t.Skip("debootstrap and buildah's chroot need root")
	}
	t.Setenv("BUILDAH_ISOLATION", "chroot")
	t.Setenv("BUILDAH_FORMAT", "docker") // an OCI image has no health check
	dir := t.TempDir()
	b := &builder{t: t, store: []string{"--storage-driver=vfs", "--root=" + dir + "/images", "--runroot=" + dir + "/run"}}
	goEnv := func(name string) string { return run(t, "go", "env", name) }
	program := func(name string) string { return run(t, "realpath", testenv.Program(t, name)) }

	// Packages are fetched with the authorities that this machine trusts.
	b.base("debian", map[string]string{"/": debian(t), "/usr/local/share/ca-certificates": "/usr/local/share/ca-certificates"},
		"--env=NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt")
	b.base("golang", map[string]string{"/": debian(t), "/usr/local/go": goEnv("GOROOT")},
		"--env=PATH=/usr/local/go/bin:/usr/bin", "--env=GOPATH=/go", "--env=GOPROXY=off")
	b.base("node", map[string]string{"/usr/local/bin/node": program("node"), "/usr/local/lib/node_modules/npm": filepath.Join(program("npm"), "../..")})
	b.base("uv", map[string]string{"/uv": program("uv")})
	run(t, "go", "mod", "download")
	b.flags = []string{
		"--pull-never", "--build-arg=BASE_IMAGE=localhost/debian", "--build-arg=GO_IMAGE=localhost/golang",
		"--build-arg=NODE_IMAGE=localhost/node", "--build-arg=UV_IMAGE=localhost/uv",
		"--volume=" + goEnv("GOMODCACHE") + ":/go/pkg/mod", "--volume=" + goEnv("GOCACHE") + ":/root/.cache/go-build",
	}
	return b
}

func (b *builder) run(args ...string) string {
	b.t.Helper()
	return run(b.t, "buildah", slices.Concat(b.store, args)...)
}

// base makes an image that has, at each path, a copy of a file or folder of this machine.
func (b *builder) base(name string, files map[string]string, config ...string) {
	container := b.run("from", "scratch")
	root := b.run("mount", container)
	for to, from := range files {
		require.NoError(b.t, os.MkdirAll(filepath.Dir(root+to), 0o755))
		run(b.t, "cp", "-aHT", from, root+to)
	}
	b.run(slices.Concat([]string{"config"}, config, []string{container})...)
	b.run("commit", "--rm", container, "localhost/"+name)
}

// debian is a minimal system, kept between runs.
func debian(t *testing.T) string {
	const suite = "trixie"
	require.Contains(t, read(t, "Dockerfile"), "debian:"+suite)
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	dir := filepath.Join(cache, "snodo-bot-test", suite)
	if _, err := os.Stat(dir); err != nil {
		require.NoError(t, os.MkdirAll(filepath.Dir(dir), 0o755))
		partial, err := os.MkdirTemp(filepath.Dir(dir), "partial")
		require.NoError(t, err)
		run(t, "unshare", "--mount", "debootstrap", "--variant=minbase", suite, partial)
		run(t, "find", partial+"/var/cache/apt", partial+"/var/lib/apt/lists", "-type", "f", "-delete")
		require.NoError(t, os.Chmod(partial, 0o755))
		require.NoError(t, os.Rename(partial, dir))
	}
	return dir
}
