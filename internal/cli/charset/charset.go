// Package charset converts text to UTF-8, without hiding what is wrong with it.
package charset

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"
)

// ToUTF8 converts a stream. Where source is broken, the result is not valid UTF-8.
func ToUTF8(source io.Reader, from encoding.Encoding) io.Reader {
	return transform.NewReader(source, strictDecoder{from.NewDecoder(), from})
}

// A strictDecoder turns invalid bytes into ones that are not UTF-8, so that their
// line is refused. x/text turns them into U+FFFD, which a file may also really
// hold. Only in that case does the text encode to the same bytes again.
type strictDecoder struct {
	transform.Transformer
	charset encoding.Encoding
}

func (d strictDecoder) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	written, read, err = d.Transformer.Transform(dst, src, atEOF)
	text, replacement := dst[:written], []byte("\ufffd")
	if !bytes.Contains(text, replacement) {
		return written, read, err
	}
	again, _ := d.charset.NewEncoder().Bytes(text) // After a failure, the bytes differ.
	if !bytes.Equal(again, src[:read]) {
		copy(text, bytes.ReplaceAll(text, replacement, []byte("\xff\xff\xff")))
	}
	return written, read, err
}
