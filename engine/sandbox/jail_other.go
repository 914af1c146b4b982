//go:build !linux

package sandbox

import (
	"errors"
	"os"
	"syscall"
)

// Without a subreaper a command's background processes would be lost, so they end with it.
const adoptsOrphans = false

// Harden does nothing here: the server runs on Linux only.
func Harden() error { return nil }

func executable() string {
	path, _ := os.Executable()
	return path
}

func helperAttributes(Tier) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

type jail struct{}

func newJail(p plan) (*jail, error) {
	if p.Policy.Tier != None {
		return nil, errors.New("the sandbox needs Linux")
	}
	return &jail{}, nil
}

func (*jail) within(_ []grant, start func()) error {
	start()
	return nil
}

func (*jail) processes() []process { return nil }
