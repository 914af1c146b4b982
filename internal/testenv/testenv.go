// Package testenv finds what tests need from outside the repository.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Missing skips the test for lack of something, or fails it under CI=true,
// where .ci/run has installed everything.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("CI lacks %s", what)
	}
	t.Skipf("needs %s", what)
}

// Program finds a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name+" on PATH")
	}
	return path
}

// Variable reads an environment variable that .ci/run sets.
func Variable(t testing.TB, name string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		Missing(t, "$"+name)
	}
	return value
}

// Slow keeps a test out of the everyday run. CI runs it in a pass of its own,
// which picks the tests whose names start with TestSlow.
func Slow(t testing.TB) {
	t.Helper()
	if os.Getenv("SNODO_TEST_SLOW") == "" {
		t.Skip("slow: set SNODO_TEST_SLOW=1")
	}
}

// Root is the repository's top folder.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	for err == nil && dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "LICENSE")); err == nil {
			return dir
		}
		dir = filepath.Dir(dir)
	}
	t.Fatalf("no repository root above the test: %v", err)
	return ""
}

// Samples lists other projects' files that match the glob. They are kept beside
// the repository and not in it, so the test is skipped where they are absent.
func Samples(t testing.TB, glob string) []string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(Root(t), "..", "shared", "samples", glob))
	if len(paths) == 0 {
		t.Skipf("no samples match %s", glob)
	}
	return paths
}
