package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

const adoptsOrphans = true

// Versions of Landlock, by what they added.
const (
	landlockRename      = 2
	landlockTruncate    = 3
	landlockSignals     = 6
	landlockUnixSockets = 9
)

// Harden keeps other processes of the same user out of this one's memory and environment.
func Harden() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }

// executable still works after the file on disk has been upgraded.
func executable() string { return "/proc/self/exe" }

func helperAttributes(tier Tier) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setsid: true}
	if tier == Full {
		attributes.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS
		// The last three are for overlays, which act with the rights of whoever mounted them.
		attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SYS_CHROOT, unix.CAP_NET_ADMIN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_CHOWN}
	}
	return attributes
}

// jail is the confinement that every command starts in.
type jail struct {
	plan plan
	// view is nil outside the full tier.
	view    *view
	ruleset int
	filter  []unix.SockFilter
}

func newJail(p plan) (j *jail, err error) {
	j = &jail{plan: p}
	// When the machine runs short before a limit is noticed, this goes before the server.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil || p.Policy.Tier == None {
		return j, err
	}
	version, _ := ll.LandlockGetABIVersion()
	if version < landlockRename || p.Policy.Tier != Full && version < landlockTruncate {
		return nil, errors.New("the kernel has no Landlock, or an old one: use Linux 6.2 or later with landlock in its lsm= list")
	}
	if p.Policy.Tier == Full {
		if j.view, err = newView(p); err != nil {
			return nil, fmt.Errorf("setting up namespaces: %w", err)
		}
	}
	if j.filter, err = filter(p.Policy.Tier, version); err != nil {
		return nil, err
	}
	if j.ruleset, err = j.newRuleset(nil); err != nil {
		return nil, err
	}
	return j, Harden()
}

func (j *jail) newRuleset(more []grant) (int, error) {
	writable := func(paths ...string) landlock.Rule { return landlock.RWDirs(paths...).WithRefer().WithResolveUnix() }
	config := landlock.Config{HandledAccessFS: landlock.V9.HandledAccessFS}
	var rules []landlock.Rule
	if j.view != nil {
		root := j.view.root.Name()
		rules = append(rules, landlock.RODirs(root), writable(root+fullScratch, root+"/tmp"), landlock.RWDirs(root+"/dev").WithRefer().WithResolveUnix().WithIoctlDev())
	} else {
		config.Scoped = landlock.V9.Scoped
		rules = append(rules, writable(j.plan.Dir, j.plan.Scratch), landlock.RWFiles(devices()...).IgnoreIfMissing(),
			landlock.RODirs("/proc", j.plan.Objects).IgnoreIfMissing(), landlock.ROFiles("/etc/passwd", "/etc/group").IgnoreIfMissing())
		for _, g := range slices.Concat(j.plan.Grants, more) {
			if g.IsDir {
				rules = append(rules, landlock.RODirs(g.Path))
			} else if g.Link == "" {
				rules = append(rules, landlock.ROFiles(g.Path))
			}
		}
	}
	fd, _, err := config.BestEffort().NewRulesetFD(rules...)
	if err == nil && fd < 0 {
		err = errors.New("the kernel's Landlock cannot enforce the sandbox's rules")
	}
	return fd, err
}

func devices() []string {
	return []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}
}

// within calls start on a thread that is confined, and that ends with it. A child
// inherits from the thread that forks it, so no second program has to be executed.
func (j *jail) within(more []grant, start func()) (err error) {
	ruleset := j.ruleset
	switch {
	case j.plan.Policy.Tier == None:
		start()
		return nil
	case j.view != nil:
		err = j.view.grant(more)
	case len(more) > 0:
		ruleset, err = j.newRuleset(more)
		defer unix.Close(ruleset)
	}
	if err != nil {
		return err
	}
	onSpareThread(func() {
		if err = j.confineThread(ruleset); err == nil {
			start()
		}
	})
	return err
}

func onSpareThread(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			f()
			return
		}
		// The main thread outlives its goroutine and stands for the process, so it must stay as it is.
		onSpareThread(f)
		runtime.UnlockOSThread()
	}()
	<-done
}

func (j *jail) confineThread(ruleset int) error {
	if j.view != nil {
		if err := unix.Unshare(unix.CLONE_FS); err != nil {
			return err
		}
		if err := errors.Join(unix.Chroot(j.view.root.Name()), unix.Chdir("/")); err != nil {
			return err
		}
	}
	var noCapabilities [2]unix.CapUserData
	return errors.Join(
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &noCapabilities[0]),
		ll.LandlockRestrictSelf(ruleset, 0),
		j.loadFilter(),
	)
}

func (j *jail) processes() (all []process) {
	proc := "/proc"
	if j.view != nil {
		proc = j.view.root.Name() + proc
	}
	entries, _ := os.ReadDir(proc)
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The fields follow the program's name, which is in brackets and may hold anything.
		stat, _ := os.ReadFile(filepath.Join(proc, entry.Name(), "stat"))
		if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 21 {
			parent, _ := strconv.Atoi(fields[1])
			pages, _ := strconv.ParseInt(fields[21], 10, 64)
			threads, _ := strconv.Atoi(fields[17])
			all = append(all, process{pid: pid, parent: parent, threads: threads, memory: pages * int64(os.Getpagesize()), proc: proc})
		}
	}
	return all
}
