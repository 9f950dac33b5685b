package server

import (
	"log/slog"
	"time"

	"shardkv/net"
)

// Options configure a Server. Only Listen is required.
type Options struct {
	Listen     string        // PORT or HOST:PORT; port 0 picks a free one
	Advertise  string        // the address that others dial, if it differs
	Controller string        // an address, or a comma-separated list
	Workers    int           // data requests that execute at once; 5 by default
	Poll       time.Duration // between polls of the controller; 250 ms by default
	Network    net.Network   // TCP by default
	Logger     *slog.Logger  // silent by default
}

// wire is where extensions would be added to the server. The core has none.
func (s *Server) wire(Options) (wiring, error) {
	return wiring{}, nil
}
