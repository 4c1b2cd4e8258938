package api

import (
	"encoding/json"
	"time"
	"unicode/utf8"
)

// Raw is text that must keep its bytes, such as an argument or a path. In JSON
// it is a string, or {"base64": …} when it is not UTF-8.
type Raw string

type encodedRaw struct {
	Base64 []byte `json:"base64"`
}

// Encodable is what it is encoded as. Given that, an encoder is spared a second pass over a long text.
func (r Raw) Encodable() any {
	if utf8.ValidString(string(r)) {
		return string(r)
	}
	return encodedRaw{[]byte(r)}
}

// MarshalJSON implements json.Marshaler.
func (r Raw) MarshalJSON() ([]byte, error) { return json.Marshal(r.Encodable()) }

// UnmarshalJSON implements json.Unmarshaler.
func (r *Raw) UnmarshalJSON(data []byte) error {
	if len(data) == 0 || data[0] != '{' {
		return json.Unmarshal(data, (*string)(r))
	}
	var encoded encodedRaw
	err := json.Unmarshal(data, &encoded)
	*r = Raw(encoded.Base64)
	return err
}

// Strings converts between lists of string and of Raw.
func Strings[To, From ~string](from []From) []To {
	to := make([]To, len(from))
	for i, s := range from {
		to[i] = To(s)
	}
	return to
}

// Duration is a time.Duration that JSON spells as people do: "90s", "1h".
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. It refuses a negative time.
func (d *Duration) UnmarshalText(spelled []byte) error {
	parsed, err := time.ParseDuration(string(spelled))
	if err != nil || parsed < 0 {
		return Errorf(Usage, "%q is not a length of time", spelled).Hintf("write it like 90s, 30m or 1h30m")
	}
	*d = Duration(parsed)
	return nil
}
