package coders

import (
	"bytes"
	"cmp"
	"encoding/json"
)

const maxEventBytes = 1 << 20

// transcript turns an agent's output into progress lines.
type transcript struct {
	progress func(line string)
	heard    func()

	line []byte
	// said is the last thing that the agent said.
	said string
}

func (t *transcript) Write(output []byte) (int, error) {
	t.heard()
	for part := range bytes.Lines(output) {
		if len(t.line) < maxEventBytes {
			t.line = append(t.line, part...)
		}
		if bytes.HasSuffix(part, []byte("\n")) {
			t.endLine()
		}
	}
	return len(output), nil
}

func (t *transcript) endLine() {
	line := bytes.TrimSpace(t.line)
	t.line = t.line[:0]
	if !bytes.HasPrefix(line, []byte("{")) {
		t.report(string(line), "")
		return
	}
	var event agentEvent
	_ = json.Unmarshal(line, &event) // Events vary in shape, and those fields that fit are enough.
	t.report(cmp.Or(event.Item.Text, event.Part.Text, event.Error.Message, event.Error.Data.Message), "")
	for _, block := range event.Message.Content {
		t.report(block.Text, block.Name+" "+cmp.Or(block.Input.Command, block.Input.FilePath))
	}
	switch event.Type {
	case "item.started":
		t.report("", cmp.Or(event.Item.Command, event.Item.Type))
	case "tool_use":
		t.report("", event.Part.Tool+" "+event.Part.State.Title)
	}
}

func (t *transcript) report(said, did string) {
	if said != "" {
		t.said = clip(said, 4000)
	}
	if line := headline(cmp.Or(said, did)); line != "" {
		t.progress(line)
	}
}

// agentEvent is a line of JSON from one of the agents that ship.
type agentEvent struct {
	Type string
	// Message is Claude Code's.
	Message struct {
		Content []struct {
			Text, Name string
			Input      struct {
				Command  string
				FilePath string `json:"file_path"`
			}
		}
	}
	// Item is Codex's.
	Item struct{ Type, Text, Command string }
	// Part is OpenCode's.
	Part struct {
		Text, Tool string
		State      struct{ Title string }
	}
	Error struct {
		Message string
		Data    struct{ Message string }
	}
}
