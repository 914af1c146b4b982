package workspace_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snodo-bot/snodo-bot/engine/sandbox"
	"github.com/snodo-bot/snodo-bot/internal/registrytest"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
)

func (h *host) write(files map[string]string) {
	for name, content := range files {
		require.NoError(h, os.WriteFile(filepath.Join(h.dir, name), []byte(content), 0o644))
	}
	h.commit("")
}

func TestSlowProjects(t *testing.T) {
	testenv.Slow(t)
	needFullTier(t)
	for _, kind := range []string{"public", "private"} {
		r := registrytest.New(t, kind == "private")
		policy := sandbox.Policy{Tier: sandbox.Full, Env: r.Settings(), Egress: []string{r.URL}}
		if kind == "private" {
			policy.Egress, policy.Private = nil, []sandbox.PrivateSource{{URL: r.URL, Token: registrytest.Token}}
		}
		for _, p := range r.Projects() {
			t.Run(kind+"/"+p.Tool, func(t *testing.T) {
				testenv.Program(t, p.Tool)
				h := newHost(t, "")
				h.write(p.Files)
				env := h.environment(policy)
				require.NoError(t, h.repo.At(env.Trusted, env).Prepare(t.Context()))

				cold := r.Requests.Load()
				s := h.shell(env.Trusted, env)
				assert.Contains(t, s.sh(p.Test), "first")
				assert.Equal(t, cold, r.Requests.Load(), "a warm run installs nothing")
				assert.Equal(t, must(h.repo.Tree(env.Trusted))(t), must(s.Snapshot(t.Context()))(t))

				s.sh(p.Add)
				assert.Contains(t, s.sh(p.TestAdded), "second")
				assert.NotContains(t, s.try(`env; grep -rh `+registrytest.Token[:15]+` /sandbox /tmp`).Output, registrytest.Token)
				change := h.commitTree(must(s.Snapshot(t.Context()))(t), env.Trusted)
				assert.Contains(t, h.shell(change, env).sh(p.TestAdded), "second", "the change's own checkout")
				assert.NotZero(t, h.shell(env.Trusted, env).try(p.TestAdded).Code, "another run")
				assert.Empty(t, env.Notes())
			})
		}
	}
}

// newPrivateGit serves a Go module from a git host that wants a password.
func newPrivateGit(t *testing.T) sandbox.PrivateSource {
	lib := newHost(t, "echo 'module corp.test/lib.git' > go.mod; echo 'package lib' > lib.go")
	lib.sh("git tag v1.0.0")
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path = strings.Replace(r.URL.Path, "/lib.git", "/lib", 1)
		r.URL.Path = strings.Replace(r.URL.Path, "/acme/lib", "/under/a/path/.git", 1)
		lib.ServeHTTP(w, r)
	}))
	registrytest.StartTrusted(t, server)
	return sandbox.PrivateSource{URL: server.URL + "/acme/", Username: "bot", Token: token}
}

func TestSlowGoModuleInAPrivateRepository(t *testing.T) {
	testenv.Slow(t)
	needFullTier(t)
	source := newPrivateGit(t)
	h := newHost(t, `printf 'module app\n\ngo 1.21\n\nrequire corp.test/lib.git v1.0.0\n' > go.mod`)
	env := h.environment(sandbox.Policy{Private: []sandbox.PrivateSource{source}, Env: []string{
		"GOPRIVATE=corp.test", "GOPROXY=off", "GOTOOLCHAIN=local", "GIT_ALLOW_PROTOCOL=https",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url." + source.URL + ".insteadOf", "GIT_CONFIG_VALUE_0=https://corp.test/",
	}})
	assert.Equal(t, "package lib", h.shell(env.Trusted, env).sh("cat ~/go/pkg/mod/corp.test/lib.git@v1.0.0/lib.go"))
}

func TestOnlyPreparationReachesWhatTheDefaultBranchNeeded(t *testing.T) {
	needFullTier(t)
	needed, unneeded := newPrivateGit(t), newPrivateGit(t)
	list := func(source sandbox.PrivateSource) string { return "git ls-remote " + source.URL + "lib.git" }
	h := newHost(t, "echo '"+list(needed)+"' > install.sh")
	env := h.environment(sandbox.Policy{Private: []sandbox.PrivateSource{needed, unneeded}}, "sh install.sh")
	preparedWith := func(script string) int {
		return h.shell(h.child(env.Trusted, "install.sh", script), env).try("true").Code
	}
	assert.Zero(t, preparedWith("git clone "+needed.URL+"lib.git /tmp/lib"))
	assert.NotZero(t, preparedWith(list(unneeded)))
	assert.NotZero(t, preparedWith("git push "+needed.URL+"lib.git HEAD:refs/heads/pushed"))
	assert.NotZero(t, h.shell(env.Trusted, env).try("GIT_SSL_NO_VERIFY=1 "+list(needed)).Code, "a test")

	// Only the package manager's command on its own counts as preparation.
	s := h.shell(h.child(env.Trusted, "pip", list(needed)), env)
	s.sh("chmod +x pip")
	s.sh("./pip install 'lib>=1' 2>&1")
	for _, script := range []string{"./pip install lib && true", "./pip install lib\n./pip", "./pip install $(true)", `./pip install "$HOME"`, "./pip list"} {
		assert.NotZero(t, s.try(script).Code, script)
	}
}

// As root, this runs the sandbox's tests again as nobody.
func TestSlowAsAnOrdinaryUser(t *testing.T) {
	testenv.Slow(t)
	if os.Geteuid() != 0 {
		t.Skip("the other tests already run as an ordinary user")
	}
	dir := must(os.MkdirTemp("", "nobody"))(t)
	defer os.RemoveAll(dir)
	sh(t, dir, fmt.Sprintf("cp %q test && chown -R 65534:65534 .", must(os.Executable())(t)))
	cmd := exec.CommandContext(t.Context(), "./test", "-test.v", "-test.run=Containment|Commands|ProcessesEnd|Ordinary.*Tier|Toolchains|Prepar|SlowProjects")
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir, "SNODO_TEST_SLOW=1", "CI=" + os.Getenv("CI")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	t.Logf("%s", output)
}
