package net

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"

	"shardkv/internal/budget"
)

// A Handler answers one request. Calls run concurrently, also those of one
// connection, and ctx ends when the caller's connection does.
//
// A Handler has a goroutine of its own, so it may block, and it may keep the
// request's bytes. Neither holds for the requests that Brief picks. The reply is
// encoded after the Handler has returned, and must not change from then on.
//
// An error means that the request made no sense, and closes that connection. A
// refusal that the caller should hear of is a reply like any other.
type Handler func(ctx context.Context, request []byte) (Body, error)

// Brief picks the requests that are usually answered at once, such as a read of
// one key. It sees only small requests, and must neither block nor keep their bytes.
//
// The Handler of a brief request runs inline: on the goroutine that reads the
// connection, which saves two switches between goroutines. No other request of
// that connection is read meanwhile, so the Handler has three more rules:
//
//  1. It may block only after it has called ctx.Done, as a select on ctx does.
//     The first such call hands the reading over to a new goroutine, so the wait
//     holds up no other call. Deriving a context that can be cancelled calls
//     ctx.Done too, and ctx.Err does not. A mutex that is held briefly is fine.
//  2. The request's bytes belong to the connection's buffer. They are valid until
//     the Handler calls ctx.Done or returns, whichever is first. So it should
//     decode them into a copy before it does anything else.
//  3. For the same reason, the reply must not refer to the request's bytes.
type Brief func(request []byte) bool

// A Server answers the calls of every Conn that dials it.
type Server struct {
	listener     net.Listener
	handle       Handler
	brief        Brief
	log          *slog.Logger
	distrusted   distrustLog
	mediumFrames *budget.Pool
	largeFrames  *budget.Pool
	parked       *budget.Pool
	stop         context.CancelFunc
	running      sync.WaitGroup
}

// Serve starts answering calls on listener, which the Server now owns. brief may be nil.
func Serve(listener net.Listener, handle Handler, brief Brief, log *slog.Logger) *Server {
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{
		listener:     listener,
		handle:       handle,
		brief:        brief,
		log:          log,
		mediumFrames: budget.NewPool(mediumBudget),
		largeFrames:  budget.NewPool(largeBudget),
		parked:       budget.NewPool(parkedBudget),
		stop:         stop,
	}
	s.running.Go(func() { s.accept(ctx) })
	return s
}

// Close drops every connection, and waits for the handlers to return.
func (s *Server) Close() error {
	s.stop()
	err := s.listener.Close()
	s.running.Wait()
	return err
}

// poolFor returns the budget that a frame counts against, if it is not small.
func (s *Server) poolFor(size int) *budget.Pool {
	if size <= mediumFrameBytes {
		return s.mediumFrames
	}
	return s.largeFrames
}

// accept gives each new connection a goroutine, until ctx ends.
func (s *Server) accept(ctx context.Context) {
	limit := min(maxConnections, budget.Connections())
	slots := semaphore.NewWeighted(int64(limit))
	var warnedAt time.Time
	for {
		if slots.TryAcquire(1) {
			slots.Release(1)
		} else if time.Since(warnedAt) > time.Minute {
			warnedAt = time.Now()
			s.log.Warn(fmt.Sprintf("%d connections are open, so new ones must wait; close some, or check ulimit -n", limit), "event", "connections-full")
		}
		if err := slots.Acquire(ctx, 1); err != nil {
			return
		}
		conn, err := s.listener.Accept()
		if err != nil {
			slots.Release(1)
			s.pauseAfter(ctx, err)
			continue
		}
		s.running.Go(func() {
			defer slots.Release(1)
			err := s.serve(ctx, conn)
			if ctx.Err() == nil && !hungUp(err) {
				s.logDrop(conn.RemoteAddr().String(), err)
			}
		})
	}
}

// logDrop says why a connection ended.
func (s *Server) logDrop(peer string, err error) {
	if s.distrusted.report(s.log, peer, err) {
		return
	}
	s.log.Warn(fmt.Sprintf("closed the connection from %s: %v", peer, err), "event", "connection-dropped")
}

// pauseAfter waits after a failed Accept, which usually means too many open files.
func (s *Server) pauseAfter(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	s.log.Warn(fmt.Sprintf("cannot accept a connection: %v", err), "event", "accept-failed")
	select {
	case <-time.After(time.Second):
	case <-ctx.Done():
	}
}

// hungUp reports whether err is only a peer going away, which is not worth logging.
func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}
