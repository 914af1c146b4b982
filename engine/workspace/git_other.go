//go:build !linux

package workspace

import "syscall"

// childAttributes put git in a group of its own.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
