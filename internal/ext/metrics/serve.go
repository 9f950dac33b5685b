package metrics

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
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
		ErrorLog: slog.NewLogLogger(logger.With("event", "connection-dropped").Handler(), slog.LevelWarn),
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
