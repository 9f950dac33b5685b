package net

// This file makes a lone caller faster, and changes nothing else. "make core"
// replaces it with one whose hooks do nothing.
//
// Waking the caller from the reader goroutine is a large part of a round trip
// on loopback. So while calls come quickly and one at a time, the reader rests,
// and each caller reads its own reply. The right to read is always in one place:
//
//   - with the reader, which gives it up only when no call is unanswered;
//   - free, until the next call takes it, or the reader has rested long enough;
//   - with a caller, which frees it again, or else recalls the reader.

import (
	"context"
	"encoding/binary"
	"net"
	"time"

	"shardkv/internal/socket"
)

// longestRest is how late a Conn may notice that an idle connection has failed.
const longestRest = 10 * time.Millisecond

func tune(conn net.Conn) net.Conn { return socket.Tune(conn) }

type shortcuts struct {
	socket socket.Socket // nil if the reader never rests
	free   bool          // Nobody has the right to read. Conn.mu guards this.

	recalled    chan struct{} // gives the right back to the reader; there is only one, so this never blocks
	restEnds    *time.Timer
	lastReply   time.Time // only the reader uses this
	interrupt   func()    // ends a caller's read
	interrupted chan struct{}
}

func (c *Conn) prepareShortcuts() {
	if c.socket, _ = c.conn.(socket.Socket); c.socket == nil {
		return
	}
	c.recalled, c.interrupted = make(chan struct{}, 1), make(chan struct{}, 1)
	c.restEnds = time.AfterFunc(longestRest, func() {
		if c.takeReading() {
			c.recalled <- struct{}{}
		}
	})
	c.interrupt = func() {
		_ = c.conn.SetReadDeadline(time.Now())
		c.interrupted <- struct{}{}
	}
}

// restReader is called by the reader after each reply. It returns when the reader
// is to read again, or with an error if the connection has failed.
func (c *Conn) restReader() error {
	if c.socket == nil || c.in.Buffered() > 0 {
		return nil
	}
	previous := c.lastReply
	c.lastReply = time.Now()
	if c.lastReply.Sub(previous) > longestRest || !c.freeReading() {
		return nil
	}
	select {
	case <-c.recalled:
		return nil
	case <-c.alive.Done():
		return c.Err()
	}
}

// freeReading gives up the right to read, unless something is still to be read.
func (c *Conn) freeReading() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unanswered > 0 || c.in.Buffered() > 0 {
		return false
	}
	c.free = true
	c.restEnds.Reset(longestRest)
	return true
}

func (c *Conn) takeReading() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken := c.free
	c.free = false
	return taken
}

// sendAlone is writeDirectly. If the reader is resting, it then reads one frame in the
// reader's place. That is usually its own reply, but may be a heartbeat or another call's.
func (c *Conn) sendAlone(ctx context.Context, f frame) (written bool) {
	if c.socket == nil || !c.takeReading() {
		return c.writeDirectly(f)
	}
	if c.socket.HungUp() {
		// The reader would have seen this, and the call would have failed as not sent.
		c.fail(errPeerClosed)
		return false
	}
	written = c.writeDirectly(f)
	if written && c.awaitWholeFrame(ctx) {
		if err := c.readReply(); err != nil {
			c.fail(err)
		}
	}
	if !c.freeReading() {
		c.recalled <- struct{}{}
	}
	return written
}

// awaitWholeFrame waits for bytes, and reports whether they can be taken without
// another wait. It consumes none, so the reader can always go on in our place.
func (c *Conn) awaitWholeFrame(ctx context.Context) bool {
	cancelInterrupt := context.AfterFunc(ctx, c.interrupt)
	header, err := c.in.Peek(headerBytes)
	if !cancelInterrupt() {
		<-c.interrupted
		_ = c.conn.SetReadDeadline(time.Time{})
	}
	return err == nil && uint64(binary.BigEndian.Uint32(header)) <= uint64(c.in.Buffered()-headerBytes)
}
