package shardcontroller

import (
	"context"
	"log/slog"

	"shardkv/internal/ext/diff"
	"shardkv/internal/ext/skew"
	"shardkv/internal/ext/unused"
	"shardkv/internal/ext/upgrade"
	"shardkv/internal/replica"
	"shardkv/internal/rpc"
	"shardkv/internal/security/access"
	"shardkv/internal/trigger"
	"shardkv/net"
)

// Options configure a Controller. Only Listen is required.
type Options struct {
	Listen    string       // PORT or HOST:PORT; port 0 picks a free one
	Advertise string       // the address that others dial, if it differs
	Network   net.Network  // TCP by default
	Logger    *slog.Logger // silent by default

	// Placement is "range", the default, or "hash", for a ring on which each
	// server has VirtualNodes points (256 by default). A cluster keeps the
	// placement that it was created with.
	Placement    string
	VirtualNodes int

	// Log gives the controller a data directory, and perhaps a group: see package durable.
	Log replica.Opener
	// Around is how the programs add metrics, a balancer and a dashboard.
	Around rpc.Middleware
}

// wire is the one place where the controller names its extensions.
func (c *Controller) wire(options Options) (wiring, error) {
	firstTerm, err := choosePlacement(options)
	version := upgrade.ForController()
	rooms := newRooms(c)
	notices := notifier{trigger.New()}
	return wiring{
		openLog:        c.comparePlacement(version.Wrap(options.Log), options),
		around:         rpc.Chain(access.Check, options.Around, diff.ServeQueries, version.Serve, diff.ServePolls, notices.serve, unused.Serve(version.Version), skew.Serve, rooms.serve, c.serveInspect, c.nameCluster),
		clusterVersion: version.Version,
		firstTerm:      firstTerm,
		checkState:     func(s *state) error { return s.checkPlacement(options) },
		newPolicy:      newPolicy,
		alsoLead:       notices.lead,
		alsoTidy: func(ctx context.Context, t term) {
			compact(ctx, t)
			rooms.tidy(ctx, t)
		},
		extensions: func() []extension { return []extension{newMarks()} },
	}, err
}
