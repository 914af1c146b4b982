package sandbox

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Landlock does not guard a file's mode or times, and the basic tier has no view
// that hides other files. So there the filter hands those calls to the helper,
// which makes them itself, on a file that it has opened and found to be inside.

// notice and verdict are the kernel's seccomp_notif and seccomp_notif_resp.
type (
	notice struct {
		id                             uint64
		pid, _, number, architectureID uint32
		_                              uint64
		args                           [6]uint64
	}
	verdict struct {
		id, _    uint64
		errno, _ int32
	}
)

// attend answers until every process under the listener's filter has ended.
func (j *jail) attend(listener int) {
	defer unix.Close(listener)
	for state := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}; state[0].Revents&unix.POLLHUP == 0; {
		var call notice
		if _, err := unix.Poll(state, -1); err != nil || state[0].Revents&unix.POLLIN == 0 {
			continue
		}
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call))); errno != 0 {
			continue
		}
		answer := verdict{id: call.id}
		if err := j.changeMetadata(call); err != nil {
			errno, _ := errors.AsType[unix.Errno](err)
			answer.errno = -int32(cmp.Or(errno, unix.EPERM))
		}
		_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&answer)))
	}
}

func (j *jail) changeMetadata(call notice) error {
	dir, pathAt, value, flags := int32(call.args[0]), call.args[1], call.args[2], 0
	switch call.number {
	case unix.SYS_FCHMODAT:
	case unix.SYS_FCHMOD:
		pathAt, value = 0, call.args[1]
	case unix.SYS_UTIMENSAT:
		if call.args[3]&unix.AT_SYMLINK_NOFOLLOW != 0 && pathAt != 0 {
			flags = unix.O_NOFOLLOW
		}
	default:
		dir, pathAt, value = unix.AT_FDCWD, call.args[0], call.args[1]
	}
	caller := fmt.Sprintf("/proc/%d/", call.pid)
	memory, err := os.Open(caller + "mem")
	if err != nil {
		return err
	}
	defer memory.Close()

	path := fmt.Sprintf("%sfd/%d", caller, dir)
	if dir == unix.AT_FDCWD {
		path = caller + "cwd"
	}
	if pathAt != 0 {
		text := make([]byte, unix.PathMax)
		_, _ = memory.ReadAt(text, int64(pathAt)) // it stops where the memory does
		text, _, _ = bytes.Cut(text, []byte{0})
		if path += "/" + string(text); filepath.IsAbs(string(text)) {
			path = strings.Replace(string(text), "/proc/self/", caller, 1)
		}
	}
	file, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC|flags, 0)
	if err != nil {
		return err
	}
	defer unix.Close(file)
	opened := fmt.Sprintf("/proc/self/fd/%d", file)
	scratch, err := filepath.EvalSymlinks(j.plan.Scratch)
	if real, _ := os.Readlink(opened); err != nil || !beneathAny(real, []string{j.plan.Dir, scratch}) {
		return unix.EPERM
	}

	if call.number != unix.SYS_UTIMENSAT {
		if value&setID != 0 {
			return unix.EPERM
		}
		return unix.Chmod(opened, uint32(value))
	}
	times := [2]unix.Timespec{{Nsec: unix.UTIME_NOW}, {Nsec: unix.UTIME_NOW}}
	if value != 0 {
		if _, err := memory.ReadAt(unsafe.Slice((*byte)(unsafe.Pointer(&times)), unsafe.Sizeof(times)), int64(value)); err != nil {
			return unix.EFAULT
		}
	}
	return unix.UtimesNanoAt(file, "", times[:], unix.AT_EMPTY_PATH)
}
