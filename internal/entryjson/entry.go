// Package entryjson is how a key and its value are written in JSON, whose
// strings cannot hold every byte.
package entryjson

import "unicode/utf8"

// An Entry has each part as text if that is UTF-8, and otherwise in base64.
type Entry struct {
	Key         *string `json:"key,omitempty"`
	KeyBase64   []byte  `json:"key_base64,omitempty"`
	Value       *string `json:"value,omitempty"`
	ValueBase64 []byte  `json:"value_base64,omitempty"`
}

// Key returns the Entry of a key alone.
func Key(key string) (e Entry) {
	e.Key, e.KeyBase64 = textOrBytes(key)
	return e
}

// New returns the Entry of a key and its value.
func New(key, value string) Entry {
	e := Key(key)
	e.Value, e.ValueBase64 = textOrBytes(value)
	return e
}

func textOrBytes(s string) (*string, []byte) {
	if utf8.ValidString(s) {
		return &s, nil
	}
	return nil, []byte(s)
}
