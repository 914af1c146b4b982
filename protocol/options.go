package protocol

import "encoding/json"

// Options is an open map, held as JSON until the extension that owns it
// decodes it into a type of its own.
type Options string

// Decode fills the struct that into points to. Absent keys keep its values.
func (o Options) Decode(into any) error {
	if o == "" {
		return nil
	}
	return json.Unmarshal([]byte(o), into)
}

// MarshalJSON writes the map itself, not a string.
func (o Options) MarshalJSON() ([]byte, error) {
	if o == "" {
		return []byte("{}"), nil
	}
	return []byte(o), nil
}

// UnmarshalJSON keeps the map as it came.
func (o *Options) UnmarshalJSON(data []byte) error {
	*o = Options(data)
	return nil
}
