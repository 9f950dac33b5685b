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
)

// A Handler answers one request. Calls run concurrently, and ctx ends when the
// caller's connection does. An error means that the request made no sense, and
// closes that connection.
type Handler func(ctx context.Context, request []byte) (Body, error)

// Brief picks the requests that are usually answered at once. Their Handler is
// called on the goroutine that reads the connection, which saves two switches.
// It must not keep the request's bytes, and must wait only by way of ctx.Done:
// the first call of that passes the reading on, so a wait holds up no other call.
type Brief func(request []byte) bool

// A Server answers the calls of every Conn that dials it.
type Server struct {
	listener     net.Listener
	handle       Handler
	brief        Brief
	log          *slog.Logger
	distrusted   distrustLog
	mediumFrames *semaphore.Weighted
	largeFrames  *semaphore.Weighted
	stop         context.CancelFunc
	running      sync.WaitGroup
}

// Serve starts answering calls on listener, which the Server now owns. brief may be nil.
func Serve(listener net.Listener, handle Handler, brief Brief, log *slog.Logger) *Server {
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{
		listener: listener, handle: handle, brief: brief, log: log, stop: stop,
		mediumFrames: semaphore.NewWeighted(mediumBudget), largeFrames: semaphore.NewWeighted(largeBudget),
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

// budgetFor returns the budget that pays for a frame that is not small.
func (s *Server) budgetFor(size int) *semaphore.Weighted {
	if size <= mediumFrameBytes {
		return s.mediumFrames
	}
	return s.largeFrames
}

func (s *Server) accept(ctx context.Context) {
	places := semaphore.NewWeighted(maxConnections)
	for places.Acquire(ctx, 1) == nil {
		conn, err := s.listener.Accept()
		if err != nil {
			places.Release(1)
			s.waitOut(ctx, err)
			continue
		}
		s.running.Go(func() {
			defer places.Release(1)
			if err := s.serve(ctx, conn); ctx.Err() == nil && !hungUp(err) {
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

// waitOut pauses after a failed Accept, which usually means too many open files.
func (s *Server) waitOut(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	s.log.Warn(fmt.Sprintf("cannot accept a connection: %v", err), "event", "accept-failed")
	select {
	case <-time.After(time.Second):
	case <-ctx.Done():
	}
}

// hungUp reports whether err is only a peer going away, which is no news.
func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}
