// Package tail keeps the end of a stream, which is where a log says what failed.
package tail

import "strings"

// Buffer keeps the last Limit bytes, however many are written to it.
type Buffer struct {
	Limit int
	kept  []byte
}

func (b *Buffer) Write(data []byte) (int, error) {
	b.kept = append(b.kept, data...)
	b.kept = b.kept[max(0, len(b.kept)-b.Limit):]
	return len(data), nil
}

// String drops what is not UTF-8, such as a character that the limit cut.
func (b *Buffer) String() string { return strings.ToValidUTF8(string(b.kept), "") }
