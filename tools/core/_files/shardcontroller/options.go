package shardcontroller

import (
	"log/slog"

	"shardkv/net"
)

// Options configure a Controller. Only Listen is required.
type Options struct {
	Listen    string       // PORT or HOST:PORT; port 0 picks a free one
	Advertise string       // the address that others dial, if it differs
	Network   net.Network  // TCP by default
	Logger    *slog.Logger // silent by default
}

// wire is where extensions would be added to the controller. The core has none.
func (c *Controller) wire(Options) (wiring, error) {
	return wiring{}, nil
}
