package sandbox

import (
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Offsets in the kernel's seccomp_data. An argument's is that of its low half.
const (
	numberAt       = 0
	architectureAt = 4
	argumentsAt    = 16
)

// Numbers that x/sys has only for amd64.
const (
	amd64Chmod, amd64Chown, amd64Lchown     = 90, 92, 94
	amd64Utime, amd64Utimes, amd64Futimesat = 132, 235, 261
	amd64X32                                = 0x40000000
)

const setID = unix.S_ISUID | unix.S_ISGID

type program = []unix.SockFilter

// filter closes what Landlock and the namespaces leave open. It is written out
// because it must refuse calls of other architectures, which have other numbers.
func filter(tier Tier, landlockVersion int) (program, error) {
	architecture, known := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !known {
		return nil, fmt.Errorf("the sandbox needs amd64 or arm64, not %s", runtime.GOARCH)
	}
	rules := slices.Concat(
		program{read(architectureAt), jump(unix.BPF_JEQ, architecture, 1, 0), fail(unix.ENOSYS)},
		program{read(numberAt), jump(unix.BPF_JGE, amd64X32, 0, 1), fail(unix.ENOSYS)},
		// Programs fall back to older calls, whose arguments a filter can see.
		deny(unix.ENOSYS, unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP),
		deny(unix.EPERM, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN,
			unix.SYS_USERFAULTFD, unix.SYS_SETNS, unix.SYS_SYSLOG, unix.SYS_OPEN_BY_HANDLE_AT),
		denyBits(unix.SYS_CLONE, 0, unix.CLONE_NEWUSER), denyBits(unix.SYS_UNSHARE, 0, unix.CLONE_NEWUSER),
	)
	if tier != Full {
		return slices.Concat(rules, metadata(), withoutNamespaces(landlockVersion), program{allow()}), nil
	}
	return slices.Concat(rules,
		denyBits(unix.SYS_FCHMOD, 1, setID), denyBits(unix.SYS_FCHMODAT, 2, setID), denyBits(unix.SYS_FCHMODAT2, 2, setID), onAMD64(denyBits(amd64Chmod, 1, setID)),
		only(unix.SYS_SOCKET, 0, unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK), program{allow()},
	), nil
}

// metadata leaves no way to change a file's metadata but through attend.
func metadata() program {
	const succeed = 0 // there is one user, so a change of owner has nothing to do
	return slices.Concat(
		decide(unix.SECCOMP_RET_USER_NOTIF, unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_UTIMENSAT), onAMD64(decide(unix.SECCOMP_RET_USER_NOTIF, amd64Chmod)),
		deny(unix.ENOSYS, unix.SYS_FCHMODAT2, unix.SYS_FILE_SETATTR), onAMD64(deny(unix.ENOSYS, amd64Utime, amd64Utimes, amd64Futimesat)),
		deny(succeed, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT), onAMD64(deny(succeed, amd64Chown, amd64Lchown)),
		deny(unix.ENOTSUP, unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_SETXATTRAT,
			unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR, unix.SYS_REMOVEXATTRAT),
	)
}

func onAMD64(p program) program {
	if runtime.GOARCH != "amd64" {
		return nil
	}
	return p
}

// withoutNamespaces keeps commands from the machine's sockets, processes and shared memory.
func withoutNamespaces(landlockVersion int) program {
	rules := slices.Concat(
		deny(unix.EPERM, unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL,
			unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL, unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK,
			unix.SYS_SETPRIORITY, unix.SYS_IOPRIO_SET),
		only(unix.SYS_PRLIMIT64, 0, 0), only(unix.SYS_SCHED_SETAFFINITY, 0, 0), only(unix.SYS_SCHED_SETSCHEDULER, 0, 0), only(unix.SYS_SCHED_SETATTR, 0, 0),
	)
	if landlockVersion < landlockSignals {
		rules = append(rules, deny(unix.EPERM, unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL,
			unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO, unix.SYS_PIDFD_SEND_SIGNAL)...)
	}
	if landlockVersion < landlockUnixSockets {
		// One of a pair of datagram sockets can still send to any path. The bit is also that of SOCK_RAW.
		return slices.Concat(rules, deny(unix.EPERM, unix.SYS_SOCKET), denyBits(unix.SYS_SOCKETPAIR, 1, unix.SOCK_DGRAM))
	}
	return append(rules, only(unix.SYS_SOCKET, 0, unix.AF_UNIX)...)
}

func deny(errno unix.Errno, calls ...uint32) program { return decide(fail(errno).K, calls...) }

func decide(action uint32, calls ...uint32) (p program) {
	for _, call := range calls {
		p = append(p, jump(unix.BPF_JEQ, call, 0, 1), unix.SockFilter{Code: unix.BPF_RET, K: action})
	}
	return p
}

// denyBits refuses a call if an argument has any of the bits.
func denyBits(call, argument, bits uint32) program {
	return program{jump(unix.BPF_JEQ, call, 0, 4), read(argumentsAt + 8*argument), jump(unix.BPF_JSET, bits, 0, 1), fail(unix.EPERM), allow()}
}

// only refuses a call unless an argument is one of the values.
func only(call, argument uint32, values ...uint32) program {
	p := program{jump(unix.BPF_JEQ, call, 0, uint8(2*len(values)+2)), read(argumentsAt + 8*argument)}
	for _, value := range values {
		p = append(p, jump(unix.BPF_JEQ, value, 0, 1), allow())
	}
	return append(p, fail(unix.EPERM))
}

func read(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func jump(test uint16, value uint32, skipIfTrue, skipIfFalse uint8) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test, K: value, Jt: skipIfTrue, Jf: skipIfFalse}
}

func fail(errno unix.Errno) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}
}

func allow() unix.SockFilter { return unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW} }

// loadFilter filters the calling thread.
func (j *jail) loadFilter() error {
	var flags uintptr
	if j.view == nil {
		flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	}
	header := unix.SockFprog{Len: uint16(len(j.filter)), Filter: &j.filter[0]}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&header)))
	if errno != 0 {
		return fmt.Errorf("loading the seccomp filter: %w", errno)
	}
	if flags != 0 {
		go j.attend(int(listener))
	}
	return nil
}
