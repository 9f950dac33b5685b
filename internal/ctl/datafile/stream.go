package datafile

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"unicode/utf8"
)

// streamPiece is how much of a text is encoded at once. It is a multiple of
// three, so that base64 pads only the last.
const streamPiece = 3 << 10

// Stream writes what Line returns, a piece at a time, since a value's JSON can
// be six times its size. A nil value is left out. A failure stays in w.
func (e *Encoder) Stream(w *bufio.Writer, key string, value *string) {
	e.StreamMember(w, "{", keyName, key)
	if value != nil {
		e.StreamMember(w, ", ", valueName, *value)
	}
	_ = w.WriteByte('}')
}

// StreamMember writes before, and then one member of an object. Text that is not
// UTF-8 goes in base64, under a name that says so.
func (e *Encoder) StreamMember(w io.Writer, before, name, text string) {
	binary := !utf8.ValidString(text)
	if binary {
		name += base64Suffix
	}
	fmt.Fprintf(w, `%s"%s": "`, before, name)
	for text != "" {
		end := min(len(text), streamPiece)
		for !binary && end < len(text) && !utf8.RuneStart(text[end]) {
			end++
		}
		piece := text[:end]
		text = text[end:]
		if binary {
			piece = base64.StdEncoding.EncodeToString([]byte(piece))
		}
		e.buffer.Reset()
		e.quote(piece)
		_, _ = w.Write(e.buffer.Bytes()[1 : e.buffer.Len()-1]) // without its quotes
	}
	fmt.Fprint(w, `"`)
}
