package llm

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// relayedFields shape an answer. Any other could pick a model, a price or a
// server, or read what the account has stored, and is left out.
const relayedFields = `messages input contents system instructions systemInstruction system_instruction
	tools tool_choice toolConfig parallel_tool_calls stream stream_options stop stop_sequences seed
	max_tokens max_completion_tokens max_output_tokens temperature top_p top_k generationConfig safetySettings
	thinking reasoning reasoning_effort include output_config output_format response_format text verbosity
	cache_control prompt_cache_key context_management`

// vet pins a relayed request to the run's model, and refuses one that would have
// the vendor reach the network for a program that may not.
func vet(body []byte, action string, r *route) ([]byte, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(body, &fields); err != nil || fields == nil {
		return nil, errors.New("the body is not a JSON object")
	}
	for name, value := range fields {
		if err := vetField(name, gjson.ParseBytes(value), 0); err != nil {
			return nil, fmt.Errorf("%w, which the relay refuses; switch it off in the agent's settings", err)
		}
	}
	kept := strings.Fields(relayedFields)
	maps.DeleteFunc(fields, func(name string, _ json.RawMessage) bool { return !slices.Contains(kept, name) })
	if r.api != "gemini" {
		fields["model"], _ = json.Marshal(r.model)
	}
	switch {
	case action == "responses":
		fields["store"] = json.RawMessage("false")
	case action == "chat/completions" && string(fields["stream"]) == "true" && r.quirks.known()&streamedUsage == 0:
		fields["stream_options"] = json.RawMessage(`{"include_usage":true}`)
	}
	return json.Marshal(fields)
}

// vetField visits a repeated key each time, since a vendor may read either value.
func vetField(name string, value gjson.Result, depth int) (err error) {
	if depth > 32 {
		return errors.New("the request is nested too deeply")
	}
	switch name {
	case "input_schema", "parameters", "parametersJsonSchema", "schema", "args", "response":
		return nil // the client's own data
	case "input":
		if depth > 0 && value.IsObject() {
			return nil // likewise
		}
	case "mcp_servers", "web_search_options":
		if len(value.Array()) > 0 {
			return fmt.Errorf("%s lets the vendor reach the web", name)
		}
	case "url", "image_url", "file_url", "video_url", "audio_url", "fileUri", "file_uri":
		if value.Type == gjson.String && !strings.HasPrefix(value.Str, "data:") {
			return fmt.Errorf("%s has the vendor fetch an address", name)
		}
	case "file_id":
		if value.Str != "" {
			return errors.New("file_id reads what the account has stored")
		}
	case "type":
		if value.Str == "item_reference" {
			return errors.New("item_reference reads what the account has stored")
		}
	case "tools":
		for _, tool := range value.Array() {
			if kind := vendorSide(tool); kind != "" {
				return fmt.Errorf("the tool %.50q runs at the vendor", kind)
			}
		}
	}
	if value.Type == gjson.JSON {
		value.ForEach(func(key, child gjson.Result) bool {
			err = vetField(key.Str, child, depth+1)
			return err == nil
		})
	}
	return err
}

// vendorSide names a tool that is not known to run in the client.
func vendorSide(tool gjson.Result) (kind string) {
	// Gemini's tools have neither type nor name: each key is a kind.
	keyed := !tool.Get("type").Exists() && !tool.Get("input_schema").Exists()
	tool.ForEach(func(key, value gjson.Result) bool {
		switch {
		case keyed && key.Str != "functionDeclarations" && key.Str != "function_declarations":
			kind = key.Str
		case key.Str == "type" && !slices.ContainsFunc(
			[]string{"function", "custom", "namespace", "local_shell", "apply_patch", "tool_search", "bash_", "text_editor_"},
			func(prefix string) bool { return strings.HasPrefix(value.Str, prefix) }):
			kind = value.String()
		}
		return kind == ""
	})
	return kind
}
