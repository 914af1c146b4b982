package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
)

// object is a JSON object of any shape, with its numbers as they were written.
type object = map[string]any

// decodeObject refuses a repeated key, whose first value no hash would cover.
func decodeObject(text []byte) (object, error) {
	if !json.Valid(text) {
		return nil, errors.New("malformed JSON")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	value, err := decodeValue(decoder)
	fields, ok := value.(object)
	if err == nil && !ok {
		err = errors.New("not a JSON object")
	}
	return fields, err
}

func decodeValue(decoder *json.Decoder) (any, error) {
	opening, err := decoder.Token()
	if _, nested := opening.(json.Delim); !nested {
		return opening, err
	}
	var items []any
	for decoder.More() {
		item, err := decodeValue(decoder)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if _, err := decoder.Token(); err != nil || opening == json.Delim('[') {
		return items, err
	}
	fields := object{}
	for pair := range slices.Chunk(items, 2) {
		fields[pair[0].(string)] = pair[1]
	}
	if 2*len(fields) != len(items) {
		return nil, errors.New("a key is repeated")
	}
	return fields, nil
}

func cutStrings(value any) any {
	switch value := value.(type) {
	case object:
		for key, field := range value {
			value[key] = cutStrings(field)
		}
	case []any:
		for i, item := range value {
			value[i] = cutStrings(item)
		}
	case string:
		if len(value) > maxString {
			return strings.ToValidUTF8(value[:maxString], "") + "[cut]"
		}
	}
	return value
}

// canonical appends what Python's json.dumps(value, sort_keys=True) prints,
// which is the text that Snodo hashes.
func canonical(out []byte, value any) []byte {
	switch value := value.(type) {
	case object:
		out = append(out, '{')
		for _, key := range slices.Sorted(maps.Keys(value)) {
			out = append(appendString(out, key), ": "...)
			out = append(canonical(out, value[key]), ", "...)
		}
		return append(bytes.TrimSuffix(out, []byte(", ")), '}')
	case []any:
		out = append(out, '[')
		for _, item := range value {
			out = append(canonical(out, item), ", "...)
		}
		return append(bytes.TrimSuffix(out, []byte(", ")), ']')
	case string:
		return appendString(out, value)
	case json.Number:
		return append(out, pythonNumber(value)...)
	case bool:
		return strconv.AppendBool(out, value)
	}
	return append(out, "null"...)
}

func appendString(out []byte, text string) []byte {
	const escaped, letters = "\"\\\b\f\n\r\t", `"\bfnrt`
	out = append(out, '"')
	for _, r := range text {
		switch i := strings.IndexRune(escaped, r); {
		case i >= 0:
			out = append(out, '\\', letters[i])
		case r >= ' ' && r <= '~':
			out = append(out, byte(r))
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		}
	}
	return append(out, '"')
}

func pythonNumber(number json.Number) string {
	float, err := number.Float64()
	if err != nil || !strings.ContainsAny(number.String(), ".eE") {
		return number.String()
	}
	if size := math.Abs(float); size >= 1e16 || size != 0 && size < 1e-4 {
		return strconv.FormatFloat(float, 'e', -1, 64)
	}
	if float == math.Trunc(float) {
		return strconv.FormatFloat(float, 'f', 1, 64)
	}
	return strconv.FormatFloat(float, 'f', -1, 64)
}
