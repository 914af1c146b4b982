package selfhosted

import (
	"strings"

	"github.com/snodo-bot/snodo-bot/providers"
)

// LogTail keeps the end of a CI log, however much is written to it.
type LogTail struct{ kept []byte }

func (l *LogTail) Write(data []byte) (int, error) {
	l.kept = append(l.kept, data...)
	l.kept = l.kept[max(0, len(l.kept)-providers.MaxCILog):]
	return len(data), nil
}

func (l *LogTail) String() string { return strings.ToValidUTF8(string(l.kept), "") }
