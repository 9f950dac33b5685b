package resp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"
)

var (
	errSlowRequest = refusal(fmt.Sprintf("the request stalled for %v; send each command whole", stallTimeout))
	errNotReading  = fmt.Errorf("it left its replies unread for %v", stallTimeout)
)

// A socket is a connection that gives up on a slow client. In the middle of a
// request or a reply, the client must transfer paceBytes in every stallTimeout.
type socket struct {
	conn    net.Conn
	open    context.Context
	release func() // hands conn back, with no read deadline

	// These belong to the reader.
	beforeRead   func()
	inRequest    bool
	deadline     time.Time
	armed        time.Time // the deadline that conn has
	untilRenewal int       // the bytes that must arrive before the deadline is renewed
	received     int       // since the writer was last given more time

	// These belong to whichever goroutine is writing.
	writeBy    time.Time
	clientGone bool
}

// newSocket returns a socket whose reads fail once open has ended.
func newSocket(open context.Context, conn net.Conn) *socket {
	interrupted := make(chan struct{})
	cancelInterrupt := context.AfterFunc(open, func() {
		defer close(interrupted)
		_ = conn.SetReadDeadline(time.Now())
	})
	return &socket{conn: conn, open: open, release: func() {
		if !cancelInterrupt() {
			<-interrupted
		}
		_ = conn.SetReadDeadline(time.Time{})
	}}
}

// expectRequest stops the clock until the next request has begun.
func (s *socket) expectRequest(begun bool) {
	s.inRequest = begun
	s.deadline = time.Time{}
	s.untilRenewal = 0
}

func (s *socket) Read(p []byte) (int, error) {
	s.beforeRead()
	if s.inRequest && s.untilRenewal <= 0 {
		s.deadline = time.Now().Add(stallTimeout)
		s.untilRenewal = paceBytes
	}
	if !s.deadline.Equal(s.armed) {
		s.armed = s.deadline
		_ = s.conn.SetReadDeadline(s.deadline)
	}
	// This check must follow SetReadDeadline, which may have replaced the deadline
	// with which a shutdown interrupts the read.
	if err := s.open.Err(); err != nil {
		return 0, err
	}
	n, err := s.conn.Read(p)
	// A shutdown does not interrupt all reads at the same moment:
	//
	//  1. Shutdown ends open. Each connection sets its deadline on a goroutine of its own.
	//  2. Another connection closes, so its client knows of the shutdown.
	//  3. That client sends a command here, before our deadline has woken the read.
	//
	// The read then succeeds. Its bytes came too late, and must not run.
	if closed := s.open.Err(); closed != nil {
		return 0, closed
	}
	s.inRequest = true
	s.untilRenewal = s.untilRenewal - n
	s.received += n
	if s.received >= paceBytes {
		// Many clients read nothing until they have written a whole pipeline. The
		// write must not time out meanwhile, since TLS cannot resume it afterwards.
		s.received = 0
		_ = s.conn.SetWriteDeadline(time.Now().Add(stallTimeout))
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = errSlowRequest
	}
	return n, err
}

// Write fails only if the client is too slow. A client that has gone is no
// failure: it may have sent commands and closed without reading. Those commands
// must still run, as they do in Redis, so their replies are thrown away.
func (s *socket) Write(p []byte) (int, error) {
	for written := 0; written < len(p) && !s.clientGone; {
		if time.Until(s.writeBy) < stallTimeout {
			s.writeBy = time.Now().Add(stallTimeout + timerSlack)
			_ = s.conn.SetWriteDeadline(s.writeBy)
		}
		n, err := s.conn.Write(p[written:min(len(p), written+paceBytes)])
		written += n
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return written, errNotReading
		}
		s.clientGone = err != nil
	}
	return len(p), nil
}
