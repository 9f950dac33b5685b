package router

import (
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"shardkv/common"
)

// An exchange is one request and its response. It moves their content, and cuts
// off a caller that stalls for a timeout, or is too slow overall.
type exchange struct {
	w       http.ResponseWriter
	r       *http.Request
	timeout time.Duration
}

// extendDeadline sets the deadline for the next chunk of a transfer. It covers
// writes in either direction, since the first read may send "100 Continue".
func (x exchange) extendDeadline(began time.Time) time.Time {
	left := timeoutsPerTransfer*x.timeout - time.Since(began)
	deadline := time.Now().Add(min(x.timeout, left))
	_ = http.NewResponseController(x.w).SetWriteDeadline(deadline) // If this fails, so does the write.
	return deadline
}

// A contentKind is what a request's content is meant to be.
type contentKind struct {
	name, howToSplit string
	maxBytes         int
	copies           int // how many are in memory at once
}

var (
	valueContent       = contentKind{"value", "split it over several keys", common.MaxValueBytes, 1}
	transactionContent = contentKind{"transaction", "use several", maxTransactionBytes, 2}
)

func (k contentKind) tooLarge() error {
	return refuse(http.StatusRequestEntityTooLarge, "the %s is over the limit of %d bytes; %s", k.name, k.maxBytes, k.howToSplit)
}

// receive reads the request's content. Once that proves large, it calls
// makeRoom with the most that may come; a length alone reserves nothing.
func (x exchange) receive(kind contentKind, makeRoom func(size int) error) (string, error) {
	size := int(x.r.ContentLength)
	if size < 0 {
		size = kind.maxBytes
	}
	var value strings.Builder
	if err := x.receiveBeyond(&value, min(size, smallValueBytes)); err != nil || value.Len() <= smallValueBytes {
		return value.String(), err
	}
	if err := makeRoom(size); err != nil {
		return "", err
	}
	value.Grow(max(0, int(x.r.ContentLength)-value.Len()))
	if err := x.receiveBeyond(&value, size); err != nil {
		return "", err
	}
	if value.Len() > kind.maxBytes {
		return "", kind.tooLarge()
	}
	return value.String(), nil
}

// receiveBeyond reads until the content ends or value is longer than limit.
func (x exchange) receiveBeyond(value *strings.Builder, limit int) error {
	chunk := make([]byte, min(limit+1, chunkBytes))
	for began := time.Now(); value.Len() <= limit; {
		_ = http.NewResponseController(x.w).SetReadDeadline(x.extendDeadline(began)) // If this fails, so does the read.
		n, err := x.r.Body.Read(chunk)
		value.Write(chunk[:n])
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return refuse(http.StatusRequestTimeout, "the value came too slowly, so nothing changed; send it again")
		case err != nil:
			return refuse(http.StatusBadRequest, "the value did not arrive whole (%v), so nothing changed; send it again", err)
		}
	}
	return nil
}

func (x exchange) sendStatus(status int) {
	x.extendDeadline(time.Now())
	x.w.WriteHeader(status)
}

// send takes the size apart from the content, which a HEAD does not have.
func (x exchange) send(status int, contentType string, size int, content string) {
	x.w.Header().Set("Content-Type", contentType)
	x.w.Header().Set("Content-Length", strconv.Itoa(size))
	x.sendStatus(status)
	for began := time.Now(); content != ""; {
		x.extendDeadline(began)
		n, err := io.WriteString(x.w, content[:min(len(content), chunkBytes)])
		if err != nil {
			return // The connection closes short of Content-Length, so the caller knows.
		}
		content = content[n:]
	}
}

// content returns a writer for content whose size is not known beforehand.
func (x exchange) content() io.Writer { return pacedWriter{x, time.Now()} }

type pacedWriter struct {
	exchange
	began time.Time
}

func (p pacedWriter) Write(content []byte) (written int, err error) {
	for chunk := range slices.Chunk(content, chunkBytes) {
		p.extendDeadline(p.began)
		n, err := p.w.Write(chunk)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func (x exchange) sendJSON(status int, contentType string, encoded []byte) {
	x.send(status, contentType, len(encoded)+1, string(encoded)+"\n")
}
