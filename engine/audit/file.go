package audit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// AppendFile adds events to the log at path and returns the chain's head.
// Several processes may call it at once. It refuses a log whose end is broken;
// the rest is left to Verify, so that appending costs the same at any length.
func AppendFile(path, project string, events []Event) (head string, err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("lock %s: %w", path, err)
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return "", err
	}
	last, ended, err := lastEntry(file, size)
	if err != nil {
		return "", fmt.Errorf("the end of the audit log %s is broken; restore it, or move it away to start a new chain: %w", path, err)
	}
	var lines bytes.Buffer
	if !ended {
		lines.WriteByte('\n')
	}
	for _, event := range events {
		entry, err := Append(last, project, event)
		if err == nil {
			err = json.NewEncoder(&lines).Encode(entry)
		}
		if err != nil {
			return "", err
		}
		last = &entry
	}
	if _, err := lines.WriteTo(file); err != nil {
		_ = file.Truncate(size) // Half a line, as on a full disk, would break the chain for good.
		return "", err
	}
	_, head = after(last)
	return head, file.Sync()
}

// lastEntry checks the final entry and its link to the one before, and says
// whether a line break follows it.
func lastEntry(file io.ReaderAt, size int64) (last *Entry, ended bool, err error) {
	for window := int64(64 << 10); ; window *= 8 {
		tail := make([]byte, min(window, size))
		if _, err := file.ReadAt(tail, size-int64(len(tail))); err != nil {
			return nil, false, err
		}
		ended = size == 0 || bytes.HasSuffix(tail, []byte("\n"))
		lines := bytes.FieldsFunc(tail, func(r rune) bool { return r == '\n' || r == '\r' })
		if n := len(lines); n > 2 {
			if last, err = parse(lines[n-2]); err == nil {
				last, err = follow(last, lines[n-1])
			}
			return last, ended, err
		}
		if window >= min(size, 2*maxLine) {
			last, err = Verify(io.NewSectionReader(file, 0, size))
			return last, ended, err
		}
	}
}
