package secrets

import (
	"bytes"
	"io"
	"sync"
)

// Writer redacts what passes through it. A secret can arrive in pieces, so it
// holds back an unfinished line or private key; the result is also an
// io.Closer, whose Close writes that out and leaves w open.
func (r *Redactor) Writer(w io.Writer) io.Writer { return &writer{redactor: r, out: w} }

// maxHeld bounds the memory that output with no line ends can take.
const maxHeld = 1 << 20

type writer struct {
	redactor *Redactor
	out      io.Writer
	openKey  pattern

	mu   sync.Mutex
	held []byte
}

func (w *writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.held = append(w.held, p...)
	if len(w.held) > maxHeld {
		return len(p), w.release(len(w.held))
	}
	last := bytes.LastIndexAny(p, "\r\n")
	if last < 0 {
		return len(p), nil
	}
	lines := w.held[:len(w.held)-len(p)+last+1]
	if bytes.Contains(lines, []byte("PRIVATE KEY")) &&
		w.openKey.of(keyHeader+`(?:\s+(?:[A-Za-z0-9+/=]+|(?:Proc-Type|DEK-Info): .*))*\s*$`).Match(lines) {
		return len(p), nil
	}
	return len(p), w.release(len(lines))
}

func (w *writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.release(len(w.held))
}

func (w *writer) release(n int) error {
	_, err := io.WriteString(w.out, w.redactor.String(string(w.held[:n])))
	w.held = append(w.held[:0], w.held[n:]...)
	return err
}
