package audit_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/snodo-bot/snodo-bot/engine/audit"
	"github.com/snodo-bot/snodo-bot/internal/testenv"
)

const project = "github.com/acme/app"

func event(data string) audit.Event {
	return audit.Event{Type: "halt", At: time.Date(2026, 1, 2, 4, 4, 5, 6789, time.FixedZone("", 3600)), Data: json.RawMessage(data)}
}

// chain returns the lines of a log with an event for each piece of data.
func chain(t testing.TB, data ...string) (lines []string) {
	var last *audit.Entry
	for _, data := range data {
		entry, err := audit.Append(last, project, event(data))
		require.NoError(t, err)
		line, err := json.Marshal(entry)
		require.NoError(t, err)
		lines, last = append(lines, string(line)), &entry
	}
	return lines
}

func verify(lines ...string) (*audit.Entry, error) {
	return audit.Verify(strings.NewReader(strings.Join(lines, "\n")))
}

func TestSnodosExampleHash(t *testing.T) {
	entry, err := audit.Append(nil, "GitHub.com/Acme/app", event(`{"reason":"é<","n":[1,true,null]}`))
	require.NoError(t, err)
	assert.Equal(t, "4f60f004688f769f94d240dda0a7abd011eaa27afc89efd1236a1546b1fb5e53", entry.EventHash)
}

func TestHashesAgreeWithPython(t *testing.T) {
	// Python checks our entry, and follows it with an old one that has no project_id.
	python := exec.Command(testenv.Program(t, "python3"), "-c", `
import hashlib, json, sys
def digest(entry: dict) -> str:
    return hashlib.sha256(json.dumps(entry, sort_keys=True).encode()).hexdigest()
entry = json.load(sys.stdin.buffer)
claimed = entry.pop("event_hash")
assert digest(entry) == claimed
del entry["project_id"]
entry.update(sequence=1, previous_hash=claimed)
print(json.dumps({**entry, "event_hash": digest(entry)}))`)
	line := chain(t, `{"z":{"b":[],"a":{}},"😀":", ","\uffee":"\"\\/\b\f\n\r\t\u0000\u007f\u2028&",
		"n":[1.0,1.50,1e2,1e16,1e-5,0.0001,-0.0,12345678901234567890123]}`)[0]
	python.Stdin = strings.NewReader(line)
	next, err := python.CombinedOutput()
	require.NoError(t, err, "%s", next)
	last, err := verify(line, string(next))
	require.NoError(t, err)
	assert.EqualValues(t, 1, last.Sequence)
}

func TestAnyChangeDropOrReorderingIsDetected(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 1000 {
		data := make([]string, 2+random.IntN(5))
		for i := range data {
			data[i] = fmt.Sprintf(`{"n":%d,"list":["x%d",true]}`, 1+random.IntN(99), random.Int())
		}
		lines := chain(t, data...)
		head, err := verify(lines...)
		require.NoError(t, err)

		i := random.IntN(len(lines) - 1)
		switch j := i + 1 + random.IntN(len(lines)-1-i); random.IntN(5) {
		case 0:
			lines = slices.Delete(lines, i, j)
		case 1:
			lines[i], lines[j] = lines[j], lines[i]
		case 2: // The entry is rewritten with a hash to match, so the next one shows it.
			data[i] = `{"forged":true}`
			lines[i] = chain(t, data...)[i]
			i++
		case 3:
			last, err := verify(lines[:j]...)
			require.NoError(t, err)
			require.NotEqual(t, head.EventHash, last.EventHash)
			continue
		default:
			i += random.IntN(2)
			line := []byte(lines[i])
			line[random.IntN(len(line))] ^= 1 << random.IntN(7)
			lines[i] = string(line)
		}
		_, err = verify(lines...)
		require.ErrorContains(t, err, fmt.Sprintf("line %d:", i+1), lines)
	}
}

func TestNothingCanRideAlongInALine(t *testing.T) {
	line := chain(t, `{"passed":false}`)[0]
	for _, changed := range []string{
		line + `{"more":1}`,
		strings.Replace(line, `{`, `{"note":"x",`, 1),
		strings.Replace(line, `{"passed"`, `{"passed":true,"passed"`, 1),
	} {
		_, err := verify(changed)
		assert.ErrorContains(t, err, "line 1:", changed)
	}
}

func TestLogsAsEditorsSaveThem(t *testing.T) {
	lines := chain(t, "", `{"long":"`+strings.Repeat("é", 100_000)+`"}`)
	last, err := verify("\ufeff"+lines[0]+"\r", lines[1]+"\r", "", "")
	require.NoError(t, err)
	assert.Contains(t, string(last.Data), "[cut]")
	_, err = audit.Append(nil, project, event(`[1]`))
	assert.ErrorContains(t, err, "data of the halt event")
}

func TestAppendFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "audit.jsonl")
	long := event(`{"text":"` + strings.Repeat("é", 8000) + `"}`)
	var writers errgroup.Group
	for range 8 {
		writers.Go(func() error {
			_, err := audit.AppendFile(path, project, []audit.Event{event(`{}`), long})
			return err
		})
	}
	require.NoError(t, writers.Wait())
	log, err := os.ReadFile(path)
	require.NoError(t, err)

	for _, broken := range [][]byte{log[:len(log)-9], append(bytes.Clone(log), log[:bytes.IndexByte(log, '\n')]...)} {
		require.NoError(t, os.WriteFile(path, broken, 0o600))
		_, err = audit.AppendFile(path, project, []audit.Event{long})
		require.ErrorContains(t, err, "is broken")
	}

	require.NoError(t, os.WriteFile(path, bytes.TrimSpace(log), 0o600))
	head, err := audit.AppendFile(path, project, []audit.Event{long})
	require.NoError(t, err)
	log, err = os.ReadFile(path)
	require.NoError(t, err)
	last, err := verify(string(log))
	require.NoError(t, err)
	assert.Equal(t, head, last.EventHash)
	assert.EqualValues(t, 16, last.Sequence)
}

func FuzzWhatIsAppendedVerifies(f *testing.F) {
	f.Add(`{"a":[1e400,-0,1.0,"\ud800",{"b":null}]}`)
	f.Fuzz(func(t *testing.T, data string) {
		_, _ = verify(data)
		if _, err := audit.Append(nil, project, event(data)); err == nil {
			_, err := verify(chain(t, data, data)...)
			require.NoError(t, err)
		}
	})
}
