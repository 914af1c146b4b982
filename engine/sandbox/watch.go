package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

const (
	pollEvery = 200 * time.Millisecond
	// threadsEach is how many threads a sandbox may have for each process that it may have.
	threadsEach = 16
)

// rootDir is where, in Scratch, the full tier builds its view of the file system.
const rootDir = "root"

type process struct {
	pid, parent, threads int
	memory               int64
	// proc is the folder that lists it.
	proc string
}

// reap waits for commands, and for the orphans that the helper inherits from them.
func (h *helper) reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if errors.Is(err, syscall.ECHILD) {
			<-h.started
		}
		h.mu.Lock()
		if command := h.running[pid]; command != nil {
			if delete(h.running, pid); !adoptsOrphans {
				_ = syscall.Kill(-pid, syscall.SIGKILL)
			}
			command.ended <- status
		}
		h.mu.Unlock()
	}
}

// descendants lists the sandbox's processes, less the trees of those that are spared.
func (h *helper) descendants(spared map[int]bool) []process {
	children := map[int][]process{}
	for _, p := range h.jail.processes() {
		if !spared[p.pid] {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	found := children[os.Getpid()]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
		delete(children, found[i].pid)
	}
	return found
}

const everyCommand = 0

// end kills one command or all, and tells them which limit did it, if any.
// Orphans go too, since nothing says whose they were.
func (h *helper) end(chosen int, limit string) {
	h.ending.Lock()
	defer h.ending.Unlock()
	for {
		h.mu.Lock()
		foundAny := h.kill(chosen, limit)
		h.mu.Unlock()
		if !foundAny {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

func (h *helper) kill(chosen int, limit string) (foundAny bool) {
	spared := map[int]bool{}
	for pid, command := range h.running {
		if chosen != everyCommand && chosen != pid {
			spared[pid] = true
			continue
		}
		command.limit = limit
		_ = syscall.Kill(-pid, syscall.SIGKILL)
	}
	if len(spared) == 0 && h.plan.Policy.Tier == Full && os.Getpid() == 1 {
		_ = syscall.Kill(-1, syscall.SIGKILL) // the whole PID namespace at once, which no fork outruns
	}
	victims := h.descendants(spared)
	for _, victim := range victims {
		_ = syscall.Kill(victim.pid, syscall.SIGKILL)
	}
	return len(victims) > 0
}

// shutDown returns once the kernel says that no child is left, and lets no other start.
func (h *helper) shutDown() {
	h.mu.Lock()
	for {
		pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.ECHILD) {
			return
		}
		if pid <= 0 {
			h.kill(everyCommand, "")
			time.Sleep(time.Millisecond)
		}
	}
}

// watch holds the sandbox to its limits.
func (h *helper) watch() {
	limits := h.plan.Policy.Limits
	go func() {
		// Walking a large checkout is slow, so it gets a tenth of a core at most.
		for pause := pollEvery; ; {
			time.Sleep(pause)
			start := time.Now()
			if h.diskUsed() > limits.DiskMB<<20 {
				h.end(everyCommand, "disk")
			}
			pause = max(pollEvery, 10*time.Since(start))
		}
	}()
	for range time.Tick(pollEvery) {
		processes := h.descendants(nil)
		var all process
		for _, p := range processes {
			all.memory, all.threads = all.memory+p.memory, all.threads+p.threads
		}
		if len(processes) > limits.Processes || all.threads > threadsEach*limits.Processes {
			h.end(everyCommand, "processes")
		} else if all.memory > limits.MemoryMB<<20 {
			h.end(everyCommand, "memory")
		}
	}
}

func (h *helper) diskUsed() (bytes int64) {
	// Files that have no name, deleted or made in memory, are found by who holds them open.
	counted := map[uint64]bool{}
	for _, p := range h.descendants(nil) {
		open, _ := filepath.Glob(filepath.Join(p.proc, strconv.Itoa(p.pid), "fd", "*"))
		for _, path := range open {
			var file syscall.Stat_t
			if syscall.Stat(path, &file) == nil && file.Nlink == 0 && !counted[file.Ino] {
				bytes, counted[file.Ino] = bytes+file.Blocks*512, true
			}
		}
	}
	for _, dir := range []string{h.plan.Dir, h.plan.Scratch} {
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if h.plan.Policy.Tier == Full && path == filepath.Join(h.plan.Scratch, rootDir) {
				return fs.SkipDir
			}
			if err == nil {
				if info, err := entry.Info(); err == nil {
					// An empty file still takes an inode.
					bytes += max(info.Sys().(*syscall.Stat_t).Blocks, 1) * 512
				}
			}
			return nil
		})
	}
	return bytes
}
