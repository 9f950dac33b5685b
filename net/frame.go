package net

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
)

// Each side opens with the greeting, whose last byte is the protocol's version.
// Then come frames: a 4-byte length, an 8-byte call ID and the body.
const (
	greeting    = "shardkv\x01"
	headerBytes = 12
	heartbeatID = 0
)

// A Body is a request or a reply. It is written straight to the connection
// when its turn comes, so one that waits costs no copy of its values.
type Body interface {
	// Size returns the number of bytes that Encode writes.
	Size() int
	Encode(w *bufio.Writer)
}

type frame struct {
	id   uint64
	body Body // nil in a heartbeat
	size int
}

func greet(conn net.Conn) error {
	if _, err := io.WriteString(conn, greeting); err != nil {
		return err
	}
	theirs := make([]byte, len(greeting))
	_, err := io.ReadFull(conn, theirs)
	if mismatch := checkForTLS(theirs); mismatch != nil {
		return mismatch
	}
	if err != nil {
		return err
	}
	last := len(greeting) - 1
	if string(theirs[:last]) != greeting[:last] {
		return fmt.Errorf("the peer is not a shardkv program (it began with %q)", theirs)
	}
	if theirs[last] != greeting[last] {
		return fmt.Errorf("the peer speaks version %d of the protocol and this program %d; upgrade the older one", theirs[last], greeting[last])
	}
	return nil
}

// readHeader returns io.EOF only if the connection ended between frames.
func readHeader(r *bufio.Reader) (id uint64, size int, err error) {
	header, err := r.Peek(headerBytes)
	if err != nil {
		if len(header) > 0 {
			err = cutShort(err)
		}
		return 0, 0, err
	}
	length, id := binary.BigEndian.Uint32(header), binary.BigEndian.Uint64(header[4:])
	if length > maxFrameBytes {
		return 0, 0, fmt.Errorf("a frame of %d bytes is over the limit of %d", length, maxFrameBytes)
	}
	_, err = r.Discard(headerBytes)
	return id, int(length), err
}

// readBody reads on until body has size bytes. It grows with what has arrived,
// never on the word of the length field.
func readBody(r io.Reader, body []byte, size int) ([]byte, error) {
	for len(body) < size {
		// Counting down from size makes the last step a long one, not a second copy.
		next := size
		for next > max(4*len(body), smallFrameBytes) {
			next = (next + 3) / 4
		}
		grown := make([]byte, next)
		if _, err := io.ReadFull(r, grown[copy(grown, body):]); err != nil {
			return nil, cutShort(err)
		}
		body = grown
	}
	return body, nil
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("a frame was cut short: %w", err)
}

// writeFrame leaves any error in w, for the flush to report.
func writeFrame(w *bufio.Writer, f frame) {
	header := binary.BigEndian.AppendUint32(w.AvailableBuffer(), uint32(f.size))
	_, _ = w.Write(binary.BigEndian.AppendUint64(header, f.id))
	if f.body != nil {
		f.body.Encode(w)
	}
}

// drain writes first and all that is queued behind it, and flushes. When other
// calls are under way it yields once more, so that theirs share the system call.
func drain[T any](w *bufio.Writer, queue chan T, first T, write func(T), othersBusy func() bool) error {
	for write(first); ; write(<-queue) {
		if len(queue) == 0 && othersBusy() {
			runtime.Gosched()
		}
		// Writing nothing reports a failure that happened when the buffer filled.
		if _, err := w.Write(nil); err != nil || len(queue) == 0 {
			return w.Flush()
		}
	}
}
