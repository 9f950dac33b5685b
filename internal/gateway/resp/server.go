// Package resp serves a cluster to Redis clients, in RESP2 and RESP3. It only
// translates: routing, retries and atomicity are the client package's.
//
// A command goes from the parser to its connection's session, which answers it
// or makes a job of it. The pipeline runs jobs side by side, gathers GETs and
// SETs into batches, and puts the replies in the outbox in order. A job is a
// call of the client (direct.go), or else a transaction (transact.go).
package resp

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"

	"shardkv/client"
	"shardkv/internal/budget"
	"shardkv/internal/ext/metrics"
	"shardkv/internal/security/token"
)

// Options configure a Server. Client, Logger and Metrics are required.
type Options struct {
	Client  *client.ShardKvClient // the caller closes it, after the Server
	Logger  *slog.Logger
	Metrics *metrics.Router
	Token   *token.Token // the password

	// Strict makes each connection's commands apply in order, and every command on several keys atomic.
	Strict bool
	// AllowFlush lets FLUSHDB and FLUSHALL delete every key.
	AllowFlush bool
}

// A Server answers the Redis clients that connect to one listener.
type Server struct {
	kv                 *client.ShardKvClient
	log                *slog.Logger
	token              *token.Token
	strict, allowFlush bool

	commands       commandTable
	cursors        *cursorTable
	scripts        scriptCache
	lines          lines
	nextRandomPage atomic.Pointer[client.Cursor]

	timeouts timeouts
	workers  workerPool
	memory   *budget.Pool // the bytes that connections hold beyond their private ones

	open          context.Context    // ends when no more commands are to be read
	drain         context.CancelFunc // ends open
	cutOff        context.CancelFunc // ends open, and also the commands under way
	closeListener func() error
	running       sync.WaitGroup
}

// Serve starts answering on listener, which the Server now owns.
func Serve(listener net.Listener, options Options) *Server {
	s := newServer(options)
	s.closeListener = sync.OnceValue(listener.Close)
	life, cutOff := context.WithCancel(context.Background())
	s.cutOff = cutOff
	s.timeouts.life = life
	s.open, s.drain = context.WithCancel(life)
	s.running.Go(func() { s.accept(life, listener) })
	return s
}

func newServer(options Options) *Server {
	s := &Server{
		kv:         options.Client,
		log:        options.Logger,
		token:      options.Token,
		commands:   newCommandTable(options.Metrics),
		memory:     budget.NewPool(sharedBytes),
		strict:     options.Strict,
		allowFlush: options.AllowFlush,
		cursors:    newCursorTable(),
		scripts:    scriptCache{bySHA: map[string]*list.Element{}},
		lines:      lines{waiting: map[lineName][]*task{}},
	}
	s.nextRandomPage.Store(new(client.Cursor))
	return s
}

// Shutdown stops accepting, answers the commands already read, and closes every
// connection. If ctx ends first, it cuts off the rest and returns ctx's error.
func (s *Server) Shutdown(ctx context.Context) error {
	defer s.cutOff()
	s.drain()
	err := s.closeListener()
	cancelCutOff := context.AfterFunc(ctx, s.cutOff)
	s.running.Wait()
	s.workers.close()
	if !cancelCutOff() {
		return ctx.Err()
	}
	return err
}

// Close drops every connection, and waits for its commands to return.
func (s *Server) Close() error {
	s.cutOff()
	return s.Shutdown(context.Background())
}

func (s *Server) accept(life context.Context, listener net.Listener) {
	slots := semaphore.NewWeighted(maxConnections)
	for id := int64(1); slots.Acquire(s.open, 1) == nil; id++ {
		conn, err := listener.Accept()
		if err != nil {
			slots.Release(1)
			s.pauseAfter(err)
			continue
		}
		s.running.Go(func() {
			defer slots.Release(1)
			if err := s.serve(life, conn, id); err != nil && life.Err() == nil && !ordinary(err) {
				s.log.Warn(fmt.Sprintf("closed the Redis connection from %s: %v", conn.RemoteAddr(), err), "event", "connection-dropped")
			}
		})
	}
}

// pauseAfter pauses after a failed Accept, which usually means too many open files.
func (s *Server) pauseAfter(err error) {
	if s.open.Err() != nil {
		return
	}
	s.log.Warn(fmt.Sprintf("cannot accept a Redis connection: %v", err), "event", "accept-failed")
	select {
	case <-time.After(time.Second):
	case <-s.open.Done():
	}
}

// ordinary reports whether err is only one side leaving, which is not worth logging.
func ordinary(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, context.Canceled) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}
