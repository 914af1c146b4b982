package sandbox

import "golang.org/x/sys/unix"

// Harden keeps other processes of the same user out of this one's memory and environment.
func Harden() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }
