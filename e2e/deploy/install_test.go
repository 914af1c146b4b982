package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/snodo-bot/snodo-bot/e2e/rig"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
)

func TestCompletion(t *testing.T) {
	if _, err := os.Stat("/usr/share/bash-completion/bash_completion"); err != nil {
		testenv.Missing(t, "bash-completion")
	}
	for typed, want := range map[string]string{"de": "demo", "demo --o": "--once"} {
		assert.Equal(t, want, run(t, "bash", "-c", `
			source /usr/share/bash-completion/bash_completion
			source <("$0" completion bash)
			COMP_LINE="$0 $1" COMP_WORDS=("$0" $1)
			COMP_POINT=${#COMP_LINE} COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
			__start_snodo-bot
			echo "${COMPREPLY[@]}"`, rig.Binary(t), typed))
	}
}

func TestSlowInstallFromAClone(t *testing.T) {
	testenv.Slow(t)
	clone, bin := rig.NewClone(t, "file://"+testenv.Root(t)), t.TempDir()
	install := command(t, "go", "install", "-trimpath", "./cmd/snodo-bot")
	install.Dir, install.Env = clone.Dir, append(install.Env, "CGO_ENABLED=0", "GOBIN="+bin)
	output(t, install)
	require.NoError(t, os.RemoveAll(clone.Dir))

	assert.Contains(t, installed(t, bin, "demo", "--once"), demoPassed)
}

func TestSlowInstallFromAReleaseArchive(t *testing.T) {
	testenv.Slow(t)
	source, bin := release(t, os.Getenv("PATH"), "--skip=docker"), t.TempDir()
	run(t, "tar", "-C", bin, "-xzf", filepath.Join(source, "dist", "snodo-bot_"+runtime.GOOS+"_"+runtime.GOARCH+".tar.gz"))
	require.NoError(t, os.RemoveAll(source))

	assert.Equal(t, "snodo-bot v"+releaseVersion, installed(t, bin, "version"))
	assert.Contains(t, installed(t, bin, "demo", "--once"), demoPassed)
	assert.FileExists(t, filepath.Join(bin, "LICENSE"))
}

// installed runs the program in bin from an empty folder.
func installed(t *testing.T, bin string, args ...string) string {
	t.Helper()
	cmd := exec.Command(filepath.Join(bin, "snodo-bot"), args...)
	cmd.Dir, cmd.Env = t.TempDir(), rig.Environ(t)
	return output(t, cmd)
}

const releaseVersion = "99.0.0"

// release has goreleaser build this machine's binary and slim image from a tagged clone of HEAD.
func release(t *testing.T, path string, args ...string) (dir string) {
	run(t, "goreleaser", "check")
	config := parse[map[string]any](t, read(t, ".goreleaser.yml"))
	config["builds"].([]any)[0].(map[string]any)["targets"] = []string{runtime.GOOS + "_" + runtime.GOARCH}
	config["dockers"] = slices.DeleteFunc(config["dockers"].([]any), func(item any) bool {
		image := item.(map[string]any)
		return image["goarch"] != runtime.GOARCH || !slices.Contains(image["build_flag_templates"].([]any), "--target=slim")
	})
	narrowed, err := yaml.Marshal(config)
	require.NoError(t, err)

	clone := rig.NewClone(t, "file://"+testenv.Root(t))
	clone.Git("tag", "v"+releaseVersion)
	clone.Git("remote", "set-url", "origin", "https://github.com/snodo-bot/snodo-bot")
	cmd := command(t, "goreleaser", append([]string{"release", "--skip=publish", "--config", write(t, "release.yml", string(narrowed))}, args...)...)
	cmd.Dir, cmd.Env = clone.Dir, append(cmd.Env, "PATH="+path)
	output(t, cmd)
	return clone.Dir
}
