package router

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"shardkv/internal/ext/metrics"
)

// An httpServer owns the HTTP connections. A handler answers their requests.
type httpServer struct {
	server      *http.Server
	stop        context.CancelFunc // ends the calls to the cluster
	connections atomic.Int64
	running     sync.WaitGroup
}

func serveHTTP(listener net.Listener, options Options, meters *metrics.Router) *httpServer {
	life, stop := context.WithCancel(context.Background())
	s := &httpServer{stop: stop}
	s.server = &http.Server{
		Handler:        newHandler(life, listener.Addr(), options, meters),
		ReadTimeout:    options.Timeout, // a value that keeps moving extends both
		WriteTimeout:   options.Timeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ConnState:      s.track,
		ErrorLog:       slog.NewLogLogger(options.Logger.With("event", "connection-dropped").Handler(), slog.LevelWarn),

		DisableGeneralOptionsHandler: true,
	}
	s.running.Go(func() {
		if err := s.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			options.Logger.Error("no longer serving HTTP; restart the router", "error", err, "event", "accept-failed")
		}
	})
	return s
}

// track bounds the connections, and lets Close wait for their goroutines.
func (s *httpServer) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.running.Add(1)
		if s.connections.Add(1) > maxConnections {
			conn.Close()
		}
	case http.StateClosed:
		s.connections.Add(-1)
		s.running.Done()
	}
}

func (s *httpServer) Shutdown(ctx context.Context) error { return s.server.Shutdown(ctx) }

func (s *httpServer) Close() error {
	err := s.server.Close()
	s.stop()
	s.running.Wait()
	return err
}
