package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// insideID is the user and group that commands see. It is not root, whom some programs refuse.
const insideID = 1000

// view is the file system of the full tier: an empty one, with only what is granted mounted in it.
type view struct {
	// root keeps mount points inside, whatever links commands have made in /tmp.
	root    *os.Root
	granted []string
}

func newView(p plan) (*view, error) {
	// A server that is not dumpable cannot write its child's maps, so the helper does.
	err := errors.Join(
		os.WriteFile("/proc/self/setgroups", []byte("deny"), 0),
		os.WriteFile("/proc/self/uid_map", fmt.Appendf(nil, "%d %d 1", insideID, p.UID), 0),
		os.WriteFile("/proc/self/gid_map", fmt.Appendf(nil, "%d %d 1", insideID, p.GID), 0),
	)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(p.Scratch, rootDir)
	if err := errors.Join(unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""), os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	if err := unix.Mount("tmpfs", dir, "tmpfs", unix.MS_NOSUID, fmt.Sprintf("mode=755,size=%dm", max(p.Policy.Limits.MemoryMB/4, 1))); err != nil {
		return nil, err
	}
	v := &view{}
	if v.root, err = os.OpenRoot(dir); err != nil {
		return nil, err
	}
	return v, errors.Join(v.system(), v.workspace(p), v.grant(p.Grants), unix.Sethostname([]byte("sandbox")), loopbackUp())
}

func (v *view) system() error {
	errs := []error{
		v.mount("proc", "/proc", unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""),
		v.mount("devpts", "/dev/pts", unix.MS_NOSUID, "newinstance,ptmxmode=666"),
		v.root.Mkdir("dev/shm", 0o777), v.root.Mkdir("etc", 0o755), v.root.Mkdir("var", 0o755),
	}
	for _, device := range devices() {
		errs = append(errs, v.bind(device, device, false, unix.MOUNT_ATTR_RDONLY))
	}
	for link, target := range map[string]string{
		"dev/fd": "/proc/self/fd", "dev/stdin": "fd/0", "dev/stdout": "fd/1", "dev/stderr": "fd/2", "dev/ptmx": "pts/ptmx", "var/tmp": "/tmp",
	} {
		errs = append(errs, v.root.Symlink(target, link))
	}
	for name, content := range map[string]string{
		"passwd": fmt.Sprintf("root:x:0:0::/:/bin/sh\nsandbox:x:%d:%[1]d::%s/%s:/bin/sh\n", insideID, fullScratch, HomeDir),
		"group":  fmt.Sprintf("root:x:0:\nsandbox:x:%d:\n", insideID),
		"hosts":  "127.0.0.1 localhost sandbox\n::1 localhost\n",
	} {
		errs = append(errs, v.root.WriteFile("etc/"+name, []byte(content), 0o644))
	}
	return errors.Join(errs...)
}

func (v *view) workspace(p plan) error {
	errs := []error{
		v.bind(p.Dir, fullDir, true, 0),
		v.bind(filepath.Join(p.Scratch, tempDir), "/tmp", true, 0),
		v.bind(filepath.Join(p.Scratch, StateDir), filepath.Join(fullScratch, StateDir), true, 0),
		v.overlay(p.Home, filepath.Join(p.Scratch, HomeDir), filepath.Join(fullScratch, HomeDir)),
	}
	if p.Objects != "" {
		errs = append(errs, v.bind(p.Objects, fullObjects, true, unix.MOUNT_ATTR_RDONLY))
	}
	for path, from := range p.Layers {
		if info, err := os.Lstat(from); err == nil && info.IsDir() {
			upper, err := os.MkdirTemp(p.Scratch, "layer")
			errs = append(errs, err, v.overlay(from, upper, filepath.Join(fullDir, path)))
		}
	}
	return errors.Join(errs...)
}

// overlay shows lower at a path, and keeps what is written there in upper.
func (v *view) overlay(lower, upper, at string) error {
	if lower != "" {
		escape := strings.NewReplacer(`\`, `\\`, ",", `\,`, ":", `\:`).Replace
		options := fmt.Sprintf("userxattr,volatile,lowerdir=%s,upperdir=%s,workdir=%[2]s.work", escape(lower), escape(upper))
		if os.Mkdir(upper+".work", 0o700) == nil && v.mount("overlay", at, unix.MS_NOSUID|unix.MS_NODEV, options) == nil {
			return nil
		}
		// A container's own file system and NFS cannot hold an overlay.
		if err := copyTree(lower+"/.", upper); err != nil {
			return err
		}
	}
	return v.bind(upper, at, true, 0)
}

func (v *view) grant(grants []grant) error {
	for _, g := range grants {
		switch {
		case beneathAny(g.Path, v.granted):
		case g.Link != "":
			// This fails where the link is there already, or is below another that is.
			_ = v.root.MkdirAll("."+filepath.Dir(g.Path), 0o755)
			_ = v.root.Symlink(g.Link, "."+g.Path)
		default:
			// Root outside is not root in here, and so may not see into another user's folders.
			if err := v.bind(g.Path, g.Path, g.IsDir, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV); err != nil && !errors.Is(err, unix.EACCES) {
				return err
			}
			v.granted = append(v.granted, g.Path)
		}
	}
	return nil
}

func (v *view) mount(kind, at string, flags uintptr, options string) error {
	if err := v.root.MkdirAll("."+at, 0o755); err != nil {
		return err
	}
	return os.NewSyscallError("mounting "+at, unix.Mount(kind, v.root.Name()+at, kind, flags, options))
}

func (v *view) bind(from, at string, isDir bool, attributes uint64) error {
	tree, err := unix.OpenTree(unix.AT_FDCWD, from, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return os.NewSyscallError("opening "+from, err)
	}
	defer unix.Close(tree)
	dir, flags := at, unix.O_NONBLOCK
	if !isDir {
		dir, flags = filepath.Dir(at), flags|os.O_CREATE
	}
	if err := v.root.MkdirAll("."+dir, 0o755); err != nil {
		return err
	}
	point, err := v.root.OpenFile("."+at, flags, 0o644)
	if err != nil {
		return err
	}
	defer point.Close()
	if err = unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes | unix.MOUNT_ATTR_NOSUID}); err == nil {
		err = unix.MoveMount(tree, "", int(point.Fd()), "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
	}
	return os.NewSyscallError("mounting "+at, err)
}

func loopbackUp() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	// The network is the sandbox's own, so its tests may take any port.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
