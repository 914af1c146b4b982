package audit

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

const (
	timeLayout = "2006-01-02T15:04:05.000000-07:00"
	// maxString is the length in bytes at which Append cuts a string.
	maxString = 16 << 10
	maxLine   = 64 << 20
)

// Entry is an event in its place in a project's chain. A log is one entry a line.
type Entry struct {
	Sequence int64 `json:"sequence"`
	// Timestamp is text because the hash covers its exact spelling.
	Timestamp    string          `json:"timestamp"`
	EventType    string          `json:"event_type"`
	ProjectID    string          `json:"project_id"`
	Data         json.RawMessage `json:"data"`
	PreviousHash string          `json:"previous_hash"`
	EventHash    string          `json:"event_hash"`
}

// Append makes the entry that follows last, which is nil for a new chain.
func Append(last *Entry, project string, event Event) (Entry, error) {
	if len(event.Data) == 0 {
		event.Data = json.RawMessage("{}")
	}
	data, err := decodeObject(event.Data)
	if err != nil {
		return Entry{}, fmt.Errorf("data of the %s event: %w", event.Type, err)
	}
	entry := Entry{
		Timestamp: event.At.UTC().Format(timeLayout),
		EventType: event.Type,
		ProjectID: strings.ToLower(project),
		Data:      canonical(nil, cutStrings(data)),
	}
	entry.Sequence, entry.PreviousHash = after(last)
	line, err := json.Marshal(entry)
	if err == nil {
		entry.EventHash, err = hash(line)
	}
	return entry, err
}

// Verify checks a whole log and returns its last entry, or nil if it is empty.
// Only a head kept elsewhere, as in a receipt, shows that the end was cut off.
func Verify(r io.Reader) (last *Entry, err error) {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLine)
	number := 1
	for ; lines.Scan(); number++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(line) == 0 {
			continue
		}
		if last, err = follow(last, line); err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("line %d: %w", number, err)
	}
	return last, nil
}

// follow reads the line that must come after last.
func follow(last *Entry, line []byte) (*Entry, error) {
	entry, err := parse(line)
	if err != nil {
		return nil, err
	}
	sequence, previous := after(last)
	if entry.Sequence != sequence {
		return nil, fmt.Errorf("sequence is %d where %d belongs: an entry was dropped, repeated or moved", entry.Sequence, sequence)
	}
	if entry.PreviousHash != previous {
		return nil, errors.New("previous_hash is not the hash of the entry before")
	}
	return entry, nil
}

// parse reads one line and checks its own hash.
func parse(line []byte) (*Entry, error) {
	var entry Entry
	sum, err := hash(line)
	if err == nil {
		err = json.Unmarshal(line, &entry)
	}
	if err != nil {
		return nil, fmt.Errorf("not an audit entry: %w", err)
	}
	if sum != entry.EventHash {
		return nil, errors.New("event_hash does not match: the entry was changed")
	}
	return &entry, nil
}

func after(last *Entry) (sequence int64, previous string) {
	if last == nil {
		return 0, strings.Repeat("0", 2*sha256.Size)
	}
	return last.Sequence + 1, last.EventHash
}

// hash covers whichever fields the line has. Old entries without project_id
// therefore verify, and a field added later does not.
func hash(line []byte) (string, error) {
	fields, err := decodeObject(line)
	if err != nil {
		return "", err
	}
	delete(fields, "event_hash")
	return fmt.Sprintf("%x", sha256.Sum256(canonical(nil, fields))), nil
}
