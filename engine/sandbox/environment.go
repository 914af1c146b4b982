package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// environment is all that a command learns of the server's own.
func environment(spec Spec) []string {
	env := []string{"LANG=C.UTF-8", "TERM=dumb", "CI=true", "GIT_TERMINAL_PROMPT=0"}
	inherited := slices.Concat([]string{"PATH", "PYENV_VERSION", "RUSTUP_TOOLCHAIN"}, toolchainVariables(), CertificateVariables())
	if scratch := spec.Inside().Scratch; spec.Policy.Tier == None {
		inherited = append(inherited, "HOME", "USER", "TMPDIR", "SSH_AUTH_SOCK", "XDG_CACHE_HOME", "XDG_CONFIG_HOME",
			"GOPATH", "GOPROXY", "GOPRIVATE", "CARGO_HOME", "VIRTUAL_ENV",
			"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
	} else {
		temp := filepath.Join(scratch, tempDir)
		if spec.Policy.Tier == Full {
			temp = "/tmp"
		}
		env = append(env, "HOME="+filepath.Join(scratch, HomeDir), "USER=sandbox", "TMPDIR="+temp, "GIT_CONFIG_NOSYSTEM=1")
		// rustup looks in $HOME, which is no longer the server's.
		if rustup := filepath.Join(os.Getenv("HOME"), ".rustup"); exists(rustup) {
			env = append(env, "RUSTUP_HOME="+rustup)
		}
	}
	for _, name := range inherited {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	if env = append(env, spec.Policy.Env...); spec.Programs != "" {
		env = append(env, "PATH="+filepath.Join(spec.Inside().Dir, spec.Programs)+":"+lookup(env, "PATH"))
	}
	return env
}

// toolchainVariables name folders that hold a toolchain and nothing else.
func toolchainVariables() []string {
	return []string{"GOROOT", "JAVA_HOME", "RUSTUP_HOME", "PYENV_ROOT", "RBENV_ROOT", "DOTNET_ROOT", "SSL_CERT_DIR"}
}

// CertificateVariables are how programs are told of a file of authorities to trust.
func CertificateVariables() []string {
	return []string{"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CARGO_HTTP_CAINFO"}
}

// lastOfEach drops overridden values, since programs differ on which one counts.
func lastOfEach(env []string) []string { return (&exec.Cmd{Env: env}).Environ() }

func lookup(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}
