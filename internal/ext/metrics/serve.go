package metrics

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"shardkv/internal/budget"
)

const (
	readTimeout    = 10 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
)

// Serve answers on a member's HTTP port until stop is called.
func Serve(listener net.Listener, routes http.Handler, logger *slog.Logger) (stop func()) {
	server := &http.Server{
		Handler: routes, ReadTimeout: readTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:  slog.NewLogLogger(logger.With("event", "connection-dropped").Handler(), slog.LevelWarn),
		ConnState: closeBeyond(budget.HTTPConnections()),
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			logger.Error(fmt.Sprintf("no longer serving HTTP: %v", err), "event", "accept-failed")
		}
	}()
	return func() {
		server.Close()
		<-stopped
	}
}

// closeBeyond returns a hook that closes a new connection if limit are open already.
func closeBeyond(limit int) func(net.Conn, http.ConnState) {
	var open atomic.Int64
	return func(conn net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			if open.Add(1) > int64(limit) {
				conn.Close()
			}
		case http.StateClosed, http.StateHijacked:
			open.Add(-1)
		default:
		}
	}
}
