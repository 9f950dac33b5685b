// Package router gives a cluster one address, for HTTP and for the Redis
// protocol. It keeps no data, and leaves routing and retries to its client, so
// any number of routers can run side by side.
package router

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"shardkv/client"
	"shardkv/internal/ext/metrics"
	"shardkv/internal/gateway/resp"
	"shardkv/internal/rpc"
	"shardkv/internal/security/reload"
	"shardkv/internal/security/token"
)

// Options configure a router. Only Client is required.
type Options struct {
	Listen string // the PORT or HOST:PORT for HTTP; empty for none
	Resp   string // the same for the Redis protocol

	Client *client.ShardKvClient // the caller closes it, after the router
	Logger *slog.Logger

	Token        *token.Token // what callers must show, on both ports
	TLS, RespTLS *tls.Config  // nil for a plain port

	Credentials reload.Credentials // on which /metrics and /healthz report

	Strict, AllowFlush bool // as in resp.Options

	// Timeout is how long an HTTP request waits for the cluster, or for a caller
	// that has stalled. Zero means 10 s.
	Timeout time.Duration
}

// A frontEnd serves one protocol on one listener.
type frontEnd interface {
	Shutdown(context.Context) error
	Close() error
}

// A Router serves until Shutdown or Close.
type Router struct {
	addr, respAddr string
	frontEnds      []frontEnd
}

// Start returns once the router listens.
func Start(options Options) (*Router, error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	options.Timeout = cmp.Or(options.Timeout, defaultTimeout)
	r, meters := &Router{}, metrics.NewRouter(options.Logger)
	meters.ShowCredentials(options.Credentials)
	if options.Listen != "" {
		listener, err := listen(options.Listen, "HTTP", options.TLS)
		if err != nil {
			return nil, err
		}
		r.addr = listener.Addr().String()
		r.frontEnds = append(r.frontEnds, serveHTTP(listener, options, meters))
	}
	if options.Resp != "" {
		listener, err := listen(options.Resp, "the Redis protocol", options.RespTLS)
		if err != nil {
			r.Close()
			return nil, err
		}
		r.respAddr = listener.Addr().String()
		r.frontEnds = append(r.frontEnds, resp.Serve(listener, resp.Options{
			Client: options.Client, Logger: options.Logger, Metrics: meters, Token: options.Token,
			Strict: options.Strict, AllowFlush: options.AllowFlush,
		}))
	}
	return r, nil
}

func listen(text, protocol string, secure *tls.Config) (net.Listener, error) {
	addr, err := rpc.ParseAddress(text)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("cannot listen for %s on %s (%s); choose another address", protocol, addr, rpc.Reason(err))
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	return listener, nil
}

// Addr returns the address that serves HTTP, or "".
func (r *Router) Addr() string { return r.addr }

// RespAddr returns the address that serves the Redis protocol, or "".
func (r *Router) RespAddr() string { return r.respAddr }

// Shutdown takes no more connections, and answers the requests under way. If
// ctx ends first it cuts them off, and returns an error.
func (r *Router) Shutdown(ctx context.Context) error {
	var draining errgroup.Group
	for _, f := range r.frontEnds {
		draining.Go(func() error { return f.Shutdown(ctx) })
	}
	err := draining.Wait()
	return cmp.Or(err, r.Close())
}

// Close drops every connection at once.
func (r *Router) Close() (err error) {
	for _, f := range r.frontEnds {
		err = cmp.Or(err, f.Close())
	}
	return err
}

// An httpServer owns the HTTP connections. A handler answers their requests.
type httpServer struct {
	server      *http.Server
	stop        context.CancelFunc // ends the calls to the cluster
	connections atomic.Int64
	running     sync.WaitGroup
}

func serveHTTP(listener net.Listener, options Options, meters *metrics.Router) *httpServer {
	life, stop := context.WithCancel(context.Background())
	stopping, endStreams := context.WithCancel(life)
	s := &httpServer{stop: stop}
	s.server = &http.Server{
		Handler:        newHandler(life, stopping, listener.Addr(), options, meters),
		ReadTimeout:    options.Timeout, // a value that keeps moving extends both
		WriteTimeout:   options.Timeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ConnState:      s.track,
		ErrorLog:       slog.NewLogLogger(options.Logger.With("event", "connection-dropped").Handler(), slog.LevelWarn),

		DisableGeneralOptionsHandler: true,
	}
	s.server.RegisterOnShutdown(endStreams)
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
