package net

// This file is what both sides of a connection share: the format of the bytes,
// and the way in which they are written.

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
// Then come frames: a 4-byte length, an 8-byte call ID and the body. A reply has
// the ID of its request. A heartbeat has an ID that no call has, and no body.
const (
	greeting    = "shardkv\x01"
	headerBytes = 12
	heartbeatID = 0
)

// A Body is a request or a reply. It is encoded straight into the connection's
// buffer, so a Body that waits in a queue costs no copy of its values.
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

// greet sends our greeting, and checks the peer's.
func greet(conn net.Conn) error {
	if _, err := io.WriteString(conn, greeting); err != nil {
		return err
	}
	theirs := make([]byte, len(greeting))
	_, err := io.ReadFull(conn, theirs)
	// This comes before err, because a TLS alert is shorter than a greeting.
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
	length := binary.BigEndian.Uint32(header)
	id = binary.BigEndian.Uint64(header[4:])
	if length > maxFrameBytes {
		return 0, 0, fmt.Errorf("a frame of %d bytes is over the limit of %d", length, maxFrameBytes)
	}
	_, err = r.Discard(headerBytes)
	return id, int(length), err
}

// readBody reads on until body has size bytes. It allocates in steps as bytes
// arrive, so a peer cannot make us allocate much by merely claiming a large size.
func readBody(r io.Reader, body []byte, size int) ([]byte, error) {
	for len(body) < size {
		grown := make([]byte, nextBodySize(len(body), size))
		arrived := copy(grown, body)
		if _, err := io.ReadFull(r, grown[arrived:]); err != nil {
			return nil, cutShort(err)
		}
		body = grown
	}
	return body, nil
}

// nextBodySize returns the size of readBody's next step, which is at most four
// times what has arrived. The steps are counted down from the final size. Counted
// up, they could stop just short of it, and the whole body would be copied again.
func nextBodySize(arrived, size int) int {
	limit := max(4*arrived, smallFrameBytes)
	next := size
	for next > limit {
		next = (next + 3) / 4
	}
	return next
}

// cutShort keeps an end in the middle of a frame from passing for an ordinary goodbye.
func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("a frame was cut short: %w", err)
}

// writeFrame leaves any error in w, for the flush to report.
func writeFrame(w *bufio.Writer, f frame) {
	header := binary.BigEndian.AppendUint32(w.AvailableBuffer(), uint32(f.size))
	header = binary.BigEndian.AppendUint64(header, f.id)
	_, _ = w.Write(header)
	if f.body != nil {
		f.body.Encode(w)
	}
}

// writeQueued writes first and all that is queued behind it, and then flushes,
// so that many frames share one system call. The caller holds the write lock, and
// is the only goroutine that receives from queue.
func writeQueued[T any](w *bufio.Writer, first T, queue chan T, write func(T), moreExpected func() bool) error {
	write(first)
	for {
		if len(queue) == 0 && moreExpected() {
			// Let other goroutines run, since they may be about to queue a frame.
			runtime.Gosched()
		}
		// Writing nothing reports a failure that happened when the buffer filled.
		if _, err := w.Write(nil); err != nil {
			return err
		}
		if len(queue) == 0 {
			return w.Flush()
		}
		write(<-queue)
	}
}

// A writeLock guards a connection's output buffer. It is a channel and not a
// sync.Mutex because its holder may block on the network, and the simulated clock
// of testing/synctest stands still while any goroutine waits for a Mutex.
type writeLock chan struct{}

func newWriteLock() writeLock { return make(writeLock, 1) }

func (l writeLock) lock()   { l <- struct{}{} }
func (l writeLock) unlock() { <-l }

// tryLock takes the lock if that needs no wait, and reports whether it did.
func (l writeLock) tryLock() bool {
	select {
	case l <- struct{}{}:
		return true
	default:
		return false
	}
}
