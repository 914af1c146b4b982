//go:build !linux

package sandbox

// Harden does nothing here: the server runs on Linux only.
func Harden() error { return nil }
