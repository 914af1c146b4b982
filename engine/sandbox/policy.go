// Package sandbox runs a repository's code where it can reach its own checkout,
// the toolchains and nothing else. Each sandbox is one helper process, which is
// this program executed again, and which starts every command.
package sandbox

import (
	"cmp"

	"github.com/snodo-bot/snodo-bot/engine/sandbox/egress"
)

// Tier is how much of the sandbox the kernel provides.
type Tier string

// The tiers, strongest first.
const (
	// Full is namespaces, Landlock and seccomp.
	Full Tier = "full"
	// Basic is Landlock and seccomp. It has no IP sockets.
	Basic Tier = "basic"
	// None confines nothing, and is only for a user's own repository at a terminal.
	None Tier = "none"
)

// Policy is what the operator allows one repository's code.
type Policy struct {
	// Tier is the strongest there is when empty, but never None.
	Tier Tier `yaml:"tier"`
	// Egress lists the hosts that any command may reach: name, name:port or *.domain.
	Egress []string `yaml:"egress"`
	// Env lists the variables let in, as KEY=value.
	Env []string `yaml:"env"`
	// Readable lists toolchains beyond those on PATH.
	Readable []string `yaml:"readable"`
	// Hidden lists what is never readable, even beneath a readable folder.
	Hidden  []string        `yaml:"hidden"`
	Limits  Limits          `yaml:"limits"`
	Private []PrivateSource `yaml:"private"`
}

// PrivateSource is a registry or git host that preparation reads with the operator's credentials.
type PrivateSource = egress.Source

// Limits bound all of a checkout's processes together. Zero is the default.
type Limits struct {
	MemoryMB  int64 `yaml:"memory_mb"`
	Processes int   `yaml:"processes"`
	DiskMB    int64 `yaml:"disk_mb"`
}

func (l Limits) orDefaults() Limits {
	return Limits{MemoryMB: cmp.Or(l.MemoryMB, 8<<10), Processes: cmp.Or(l.Processes, 1024), DiskMB: cmp.Or(l.DiskMB, 20<<10)}
}
