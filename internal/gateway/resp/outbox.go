package resp

import (
	"io"
	"sync"
)

// An outbox holds encoded replies until the client takes them. Adding never
// waits, or a client that writes a whole pipeline before it reads would deadlock.
type outbox struct {
	client io.Writer
	memory *account

	mu      sync.Mutex
	chunks  [][]byte
	sending bool // stays set after a failed write, so that nothing follows a gap
}

// add takes over a reply whose bytes are in the account. Small ones share a write.
func (o *outbox) add(encoded []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if last := len(o.chunks) - 1; last >= 0 && len(o.chunks[last])+len(encoded) <= bufferBytes {
		o.chunks[last] = append(o.chunks[last], encoded...)
	} else {
		o.chunks = append(o.chunks, encoded)
	}
}

// needsSender reports whether there are replies that nobody is sending.
func (o *outbox) needsSender() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.chunks) > 0 && !o.sending
}

// send writes until the outbox is empty, unless another goroutine is doing so.
func (o *outbox) send() error {
	for chunks := o.take(false); len(chunks) > 0; chunks = o.take(true) {
		for i, chunk := range chunks {
			if _, err := o.client.Write(chunk); err != nil {
				return err
			}
			chunks[i] = nil
			o.memory.give(len(chunk))
		}
	}
	return nil
}

// take returns the waiting replies, unless another goroutine is the sender. A
// caller that gets some is the sender, and stops being so when it gets none.
func (o *outbox) take(isSender bool) [][]byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.sending && !isSender {
		return nil
	}
	chunks := o.chunks
	o.chunks = nil
	o.sending = len(chunks) > 0
	return chunks
}
