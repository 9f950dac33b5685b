package datafile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"

	"shardkv/internal/cli/charset"
)

// An Encoding says how a file's bytes stand for text. It is the name that
// the WHATWG Encoding Standard prefers.
type Encoding string

// The encodings that can be inferred.
const (
	UTF8        Encoding = "utf-8"
	UTF16LE     Encoding = "utf-16le"
	UTF16BE     Encoding = "utf-16be"
	Windows1252 Encoding = "windows-1252"
)

// ParseEncoding takes any name that a web browser knows, such as latin1 or sjis.
func ParseEncoding(name string) (Encoding, error) {
	named, err := htmlindex.Get(name)
	if err != nil {
		return "", errors.New("give a name such as utf-8, utf-16le, windows-1251, shift_jis or gbk")
	}
	preferred, err := htmlindex.Name(named)
	return Encoding(preferred), err
}

// signatures are the first bytes that give a file away.
var signatures = []struct {
	start    string
	encoding Encoding
	refusal  string
}{
	{start: "\xff\xfe\x00\x00", refusal: "it is UTF-32; save it as UTF-8"},
	{start: "\x00\x00\xfe\xff", refusal: "it is UTF-32; save it as UTF-8"},
	{start: "\x1f\x8b", refusal: "it is compressed with gzip; unpack it, as in: zcat FILE | kvctl import ... -"},
	{start: "PK\x03\x04", refusal: "it is a workbook or a zip archive; save the sheet as CSV, or unpack it"},
	{start: "\xd0\xcf\x11\xe0", refusal: "it is an Excel workbook; save the sheet as CSV"},
	{start: "\xef\xbb\xbf", encoding: UTF8},
	{start: "\xff\xfe", encoding: UTF16LE},
	{start: "\xfe\xff", encoding: UTF16BE},
}

// sniff consumes a byte-order mark, and returns the encoding if the start of the
// file, or the user, gives it.
func sniff(source *bufio.Reader, given Encoding) (Encoding, error) {
	const enough = 16
	if _, err := source.Peek(enough); err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	start, _ := source.Peek(source.Buffered())
	for _, signature := range signatures {
		switch {
		case !bytes.HasPrefix(start, []byte(signature.start)):
		case signature.refusal != "":
			return "", errors.New(signature.refusal)
		case given != "" && given != signature.encoding:
			return "", fmt.Errorf("its byte-order mark says %s; leave out --encoding", signature.encoding)
		default:
			_, err := source.Discard(len(signature.start))
			return signature.encoding, err
		}
	}
	switch {
	case given != "":
		return given, nil
	case looksLikeUTF16(start, binary.LittleEndian):
		return UTF16LE, nil
	case looksLikeUTF16(start, binary.BigEndian):
		return UTF16BE, nil
	}
	return "", nil
}

// looksLikeUTF16 looks for the zero byte that UTF-16 gives to each ASCII
// character. In text of another script, only the separators have one.
func looksLikeUTF16(start []byte, order binary.ByteOrder) bool {
	const separators = delimiters + "\r\n"
	var ascii, reversed, wholeSeparators, separatorBytes int
	for i := 0; i+1 < len(start); i += 2 {
		switch unit := order.Uint16(start[i:]); {
		case unit&0xff == 0:
			reversed++
		case unit < utf8.RuneSelf:
			ascii++
			wholeSeparators += strings.Count(separators, string(rune(unit)))
		}
	}
	for _, separator := range []byte(separators) {
		separatorBytes += bytes.Count(start, []byte{separator})
	}
	return ascii > 4*reversed && (ascii > len(start)/4 || ascii > 2 && 2*wholeSeparators > separatorBytes)
}

// toUTF8 converts a whole stream. UTF-8 and Windows-1252 are left to a decoder.
func toUTF8(source io.Reader, name Encoding) (io.Reader, error) {
	if name == "" || name == UTF8 || name == Windows1252 {
		return source, nil
	}
	from, err := htmlindex.Get(string(name))
	if err != nil {
		return nil, err
	}
	return charset.ToUTF8(source, from), nil
}

// A decoder checks that each line is text. UTF-8 and Windows-1252 agree on
// ASCII, so the choice between them waits for the first line with anything else.
type decoder struct {
	encoding  Encoding
	decidedBy int // that line, if the encoding was inferred from it
}

// guessedAt returns the line from which Windows-1252 was inferred, or 0.
func (d *decoder) guessedAt() int {
	if d.encoding != Windows1252 {
		return 0
	}
	return d.decidedBy
}

func (d *decoder) decode(l line) (string, error) {
	valid := utf8.ValidString(l.text)
	if valid && utf8.RuneCountInString(l.text) == len(l.text) {
		return l.text, nil
	}
	if d.encoding == "" {
		d.encoding, d.decidedBy = UTF8, l.number
		if !valid {
			d.encoding = Windows1252
		}
	}
	switch {
	case d.decidedBy != 0 && valid != (d.encoding == UTF8):
		return "", errorAt(l.number, "only one of this line and line %d is UTF-8; save the whole file as UTF-8, or name its encoding, as in --encoding windows-1252", d.decidedBy)
	case d.encoding == Windows1252:
		text, err := charmap.Windows1252.NewDecoder().String(l.text)
		if err != nil || strings.ContainsRune(text, utf8.RuneError) {
			return "", errorAt(l.number, "this is not Windows-1252; name the file's encoding, as in --encoding shift_jis")
		}
		return text, nil
	case !valid:
		return "", errorAt(l.number, "this is not valid %s; repair the line, save the file again, or give another --encoding", strings.ToUpper(string(d.encoding)))
	}
	return l.text, nil
}
