package sandbox

import (
	"net"
	"os"
	"syscall"
)

// The server and a helper share one socket. For each request the server sends over
// it a fresh socket and the command's streams; the request and its reply then
// travel as JSON on the fresh one. Closing that socket cancels the request, and
// closing the shared one, or dying, ends the helper.

// request runs Args, or listens, or ends every process. An empty one does nothing.
type request struct {
	Args, Env []string
	Grants    []grant
	Listen    string
	EndAll    bool
}

type reply struct {
	Code         int
	Limit, Error string
}

// maxFiles is a request's socket and three streams.
const maxFiles = 4

func socketPair() (*net.UnixConn, *os.File, error) {
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}
	near, err := asConn(os.NewFile(uintptr(fds[0]), "sandbox"))
	return near, os.NewFile(uintptr(fds[1]), "sandbox"), err
}

func asConn(file *os.File) (*net.UnixConn, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}

// handOver sends files, and closes them here.
func handOver(conn *net.UnixConn, files ...*os.File) error {
	defer closeAll(files)
	var fds []int
	for _, file := range files {
		fds = append(fds, int(file.Fd()))
	}
	var rights []byte
	if len(fds) > 0 {
		rights = syscall.UnixRights(fds...)
	}
	_, _, err := conn.WriteMsgUnix([]byte{0}, rights, nil)
	return err
}

func takeOver(conn *net.UnixConn) (files []*os.File, err error) {
	rights := make([]byte, syscall.CmsgSpace(4*maxFiles))
	_, n, _, _, err := conn.ReadMsgUnix(make([]byte, 1), rights)
	if err != nil {
		return nil, err
	}
	messages, err := syscall.ParseSocketControlMessage(rights[:n])
	if len(messages) == 0 {
		return nil, err
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	for _, fd := range fds {
		files = append(files, os.NewFile(uintptr(fd), "sandbox"))
	}
	return files, err
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}
