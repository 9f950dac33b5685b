package workload

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"shardkv/common"
)

// An acked file is JSON Lines: a header, then a line for each acknowledged write.
const (
	formatName    = "shardkv-acked"
	formatVersion = 1
)

// A line is either kind. Pointers tell a missing field from an empty one.
type line struct {
	Format  string  `json:"format,omitempty"`
	Version int     `json:"version,omitempty"`
	Key     *string `json:"key,omitempty"`
	Value   *string `json:"value,omitempty"`
}

// An Entry is a write and the line that records it.
type Entry struct {
	Write
	Line int
}

// Acked is what an acked file holds.
type Acked struct {
	Entries []Entry // one for each key, with its last value
	Torn    int     // the length of a last line that a crash cut short

	hasHeader bool
	places    map[string]int // of keys in Entries
}

// ReadAcked reads an acked file, or names its first bad line.
func ReadAcked(path string) (Acked, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Acked{}, fmt.Errorf("%w; give a file that kvctl load or probe wrote", err)
	}
	acked, err := parseAcked(path, text)
	if err == nil && !acked.hasHeader {
		err = fmt.Errorf("%s is empty; fill it with kvctl load or probe", path)
	}
	return acked, err
}

func parseAcked(path string, text []byte) (Acked, error) {
	if bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")) {
		return Acked{}, fmt.Errorf("%s is UTF-16; save it as UTF-8", path)
	}
	acked, number := Acked{places: map[string]int{}}, 0
	for raw := range bytes.Lines(text) {
		number++
		// Files that were joined may have a mark and a header on any line.
		content := bytes.TrimSpace(bytes.TrimPrefix(raw, []byte("\ufeff")))
		if acked.hasHeader && !bytes.HasSuffix(raw, []byte("\n")) && isCutShort(content) {
			acked.Torn = len(raw)
		} else if err := acked.add(content, number); err != nil {
			return Acked{}, fmt.Errorf("%s, line %d: %w", path, number, err)
		}
	}
	return acked, nil
}

func isCutShort(content []byte) bool {
	return errors.Is(json.NewDecoder(bytes.NewReader(content)).Decode(&line{}), io.ErrUnexpectedEOF)
}

func (a *Acked) add(content []byte, number int) error {
	if len(content) == 0 {
		return nil
	}
	var l line
	err := json.Unmarshal(content, &l)
	switch {
	case l.Format == formatName && l.Version == 0:
		return fmt.Errorf(`the header has no version number; write "version":%d`, formatVersion)
	case l.Format == formatName && l.Version != formatVersion:
		return fmt.Errorf("this kvctl reads version %d of the format, not %d; use the kvctl that wrote the file", formatVersion, l.Version)
	case l.Format == formatName && err == nil && l.Key == nil:
		a.hasHeader = true
		return nil
	case !a.hasHeader:
		return fmt.Errorf("this is not the header of an acked file: %.60q; give a file that kvctl load or probe wrote", content)
	case !utf8.Valid(content):
		return errors.New("this is not UTF-8; save the file as UTF-8")
	case err != nil || l.Key == nil || l.Value == nil:
		return fmt.Errorf(`expected {"key":"...","value":"..."}, not: %.80s; mend the line or remove it`, content)
	case *l.Key == "" || len(*l.Key) > common.MaxKeyBytes:
		return fmt.Errorf("a key has 1 to %d bytes; mend the line or remove it", common.MaxKeyBytes)
	}
	entry := Entry{Write{*l.Key, *l.Value}, number}
	if place, seen := a.places[entry.Key]; seen {
		a.Entries[place] = entry
	} else {
		a.places[entry.Key] = len(a.Entries)
		a.Entries = append(a.Entries, entry)
	}
	return nil
}
