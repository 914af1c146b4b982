package workspace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"golang.org/x/sys/unix"
)

// stamp is what git noted of a file just after writing it.
type stamp struct {
	seconds, nanoseconds, inode, size uint32
	mode                              filemode.FileMode
}

// matches is stricter than git, which compares ctimes by the whole second.
func (s stamp) matches(now *unix.Stat_t) bool {
	return s == stamp{uint32(now.Ctim.Sec), uint32(now.Ctim.Nsec), uint32(now.Ino), uint32(now.Size), s.mode}
}

// readIndex maps each path of a version 2 index to its stamp, and each folder
// above one to a stamp with only a mode. go-git's decoder reflects on every
// field, which is too slow for each search of a large repository.
func readIndex(name string) (map[string]stamp, error) {
	const headerSize, nameOffset = 12, 62
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	broken := errors.New("the checkout's index is damaged; try again")
	if len(data) < headerSize || !bytes.HasPrefix(data, []byte("DIRC\x00\x00\x00\x02")) {
		return nil, broken
	}
	field := func(i int) uint32 { return binary.BigEndian.Uint32(data[4*i:]) }
	count := min(int(field(2)), len(data))
	stamps := make(map[string]stamp, count)
	for data = data[headerSize:]; count > 0; count-- {
		length := bytes.IndexByte(data[min(nameOffset, len(data)):], 0)
		padded := (nameOffset + length + 8) &^ 7
		if length <= 0 || padded > len(data) {
			return nil, broken
		}
		file := string(data[nameOffset : nameOffset+length])
		stamps[file] = stamp{seconds: field(0), nanoseconds: field(1), inode: field(5), mode: filemode.FileMode(field(6)), size: field(9)}
		for dir := path.Dir(file); dir != "." && stamps[dir].mode == filemode.Empty; dir = path.Dir(dir) {
			stamps[dir] = stamp{mode: filemode.Dir}
		}
		data = data[padded:]
	}
	return stamps, nil
}
