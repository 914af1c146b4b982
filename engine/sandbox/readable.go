package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// grant makes a file or folder readable, or is a link that leads to one.
type grant struct {
	Path, Link string
	IsDir      bool
}

// systemPaths takes from /etc by name, because a server that is root owns all of it.
func systemPaths() []string {
	paths := []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/sys/devices/system/cpu"}
	for _, pattern := range strings.Fields(`
		alternatives ld.so.* ld-musl-* localtime timezone os-release debian_version nsswitch.conf services protocols
		mime.types fonts terminfo java* python* perl php maven/m2.conf maven/logging chromium chromium.d
		ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates crypto-policies pki/ca-trust pki/tls/certs pki/tls/cert.pem`) {
		matches, _ := filepath.Glob("/etc/" + pattern)
		paths = append(paths, matches...)
	}
	return paths
}

// toolchains lists what the programs on PATH need in order to run.
func toolchains(env []string) (paths []string) {
	for _, name := range slices.Concat(toolchainVariables(), CertificateVariables()) {
		paths = append(paths, lookup(env, name))
	}
	for _, dir := range filepath.SplitList(lookup(env, "PATH")) {
		target, err := filepath.EvalSymlinks(dir)
		if err != nil || !filepath.IsAbs(dir) {
			continue
		}
		paths = append(paths, dir)
		if slices.Contains([]string{"/usr/bin", "/usr/sbin", "/bin", "/sbin"}, target) {
			continue
		}
		paths = slices.Concat(paths, installation(dir), installation(target))
		entries, _ := os.ReadDir(target)
		for _, entry := range entries {
			if entry.Type()&os.ModeSymlink != 0 {
				paths = append(paths, linkedProgram(target, entry.Name())...)
			}
		}
	}
	home, _ := filepath.EvalSymlinks(os.Getenv("HOME"))
	// A home or temporary folder that is on PATH is still not a toolchain.
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(paths))), func(path string) bool {
		path, _ = filepath.EvalSymlinks(path)
		return beneath(home, path) || beneath(os.TempDir(), path)
	})
}

func linkedProgram(dir, name string) []string {
	program, err := filepath.EvalSymlinks(filepath.Join(dir, name))
	if info, _ := os.Stat(program); err != nil || info == nil || info.IsDir() || info.Mode()&0o111 == 0 || filepath.Dir(program) == dir {
		return nil
	}
	next, _ := os.Readlink(filepath.Join(dir, name))
	if !filepath.IsAbs(next) {
		next = filepath.Join(dir, next)
	}
	if prefix, _, found := strings.Cut(program, "/node_modules/"); found {
		return []string{prefix + "/node_modules", next}
	}
	return append(installation(filepath.Dir(program)), program, next)
}

// installation lists the parts of the toolchain that a bin folder belongs to. It
// goes by the usual names, since credentials are often kept right beside them.
func installation(bin string) (paths []string) {
	prefix, name := filepath.Dir(bin), filepath.Base(bin)
	if name != "bin" && name != "shims" {
		return nil
	}
	parts := "bin lib lib64 libexec include share versions version plugins shims pyenv.d rbenv.d pyvenv.cfg ssl/cacert.pem ssl/cert.pem"
	switch {
	case exists(filepath.Join(prefix, "pkg", "tool")), exists(filepath.Join(prefix, "lib", "jvm.cfg")): // Go, a JDK
		return []string{prefix}
	case prefix == filepath.Clean(os.Getenv("HOME")), filepath.Base(prefix) == ".local":
		parts = "bin lib" // share is where programs keep their user's data
	}
	for part := range strings.FieldsSeq(parts) {
		paths = append(paths, filepath.Join(prefix, part))
	}
	return paths
}

// hidden resolves what must stay unreadable.
func hidden(policy Policy) (paths []string) {
	named := append([]string{"/usr/etc/npmrc", "/usr/local/etc/npmrc"}, policy.Hidden...)
	for _, source := range policy.Private {
		named = append(named, source.TokenFile)
	}
	for _, path := range named {
		absolute, _ := filepath.Abs(path)
		if target, err := filepath.EvalSymlinks(absolute); err == nil && path != "" {
			paths = append(paths, target)
		}
	}
	return paths
}

// grants turns paths into grants that hold nothing hidden, with the links last.
func grants(paths, hidden []string) (all []grant) {
	var targets []string
	var links []grant
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		target, err := filepath.EvalSymlinks(path)
		if err != nil || !filepath.IsAbs(path) {
			continue
		}
		if targets = append(targets, target); target != filepath.Clean(path) {
			links = append(links, grant{Path: filepath.Clean(path), Link: target})
		}
	}
	slices.Sort(targets)
	var taken []string
	for _, target := range targets {
		if !beneathAny(target, taken) {
			taken, all = append(taken, target), append(all, around(target, hidden)...)
		}
	}
	return append(all, links...)
}

// around grants a path, or else its entries if something beneath it is hidden:
// Landlock can only allow, and cannot make an exception.
func around(path string, hidden []string) (all []grant) {
	info, err := os.Lstat(path)
	if err != nil || beneathAny(path, hidden) {
		return nil
	}
	if !slices.ContainsFunc(hidden, func(secret string) bool { return beneath(secret, path) }) {
		link, _ := os.Readlink(path)
		return []grant{{Path: path, Link: link, IsDir: info.IsDir()}}
	}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		all = append(all, around(filepath.Join(path, entry.Name()), hidden)...)
	}
	return all
}

func beneath(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

func beneathAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return beneath(path, dir) })
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
