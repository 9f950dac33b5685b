package server

import (
	"cmp"
	"errors"
	"log/slog"
	"time"

	"shardkv/internal/ext"
	"shardkv/internal/ext/batch"
	"shardkv/internal/ext/cache"
	"shardkv/internal/ext/cut"
	"shardkv/internal/ext/diff"
	"shardkv/internal/ext/edit"
	"shardkv/internal/ext/expiry"
	"shardkv/internal/ext/follow"
	"shardkv/internal/ext/inspect"
	"shardkv/internal/ext/load"
	"shardkv/internal/ext/members"
	"shardkv/internal/ext/ring"
	"shardkv/internal/ext/room"
	"shardkv/internal/ext/scan"
	"shardkv/internal/ext/skew"
	"shardkv/internal/ext/txn"
	"shardkv/internal/ext/unused"
	"shardkv/internal/ext/upgrade"
	"shardkv/internal/replica"
	"shardkv/internal/rpc"
	"shardkv/internal/security/access"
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

	// Ring is the path of a ring file, for a fixed cluster with no Controller.
	Ring string
	// Capacity makes the server a cache, which evicts its least recently used
	// keys to keep this many. By default nothing is ever evicted.
	Capacity int
	// Shrink lets Capacity evict keys that were stored under a higher capacity, or none.
	// Without it, Start refuses a data directory that holds too many such keys.
	// It also lets a cache evict down to a lower MaxMemory.
	Shrink bool
	// MaxMemory is about how many bytes of memory the server may take. Near that it
	// refuses writes that would make it grow, or evicts if it is a cache.
	MaxMemory int64

	// Log gives the server a data directory, and perhaps a group: see package
	// durable. A server's name is its Group, or else its address.
	Group string
	Log   replica.Opener
	// Around is how the programs add metrics.
	Around rpc.Middleware
}

// wire is the one place where the server names its extensions. It may also
// change the server's name.
func (s *Server) wire(options Options) (wiring, error) {
	switch {
	case options.Capacity < 0 || options.MaxMemory < 0:
		return wiring{}, errNegativeOption
	case options.Ring != "" && s.hasController():
		return wiring{}, errors.New("a server takes its keys from a ring file or from a controller; give one of them")
	}
	s.name = cmp.Or(options.Group, s.address)
	h, version := host{s}, upgrade.ForServer(s.hasController())
	lru := cache.New(h, cache.Options{Capacity: options.Capacity, Shrink: options.Shrink, Version: version.Version})
	limits := room.Options{MaxMemory: options.MaxMemory, Durable: options.Log != nil, Shrink: options.Shrink, Version: version.Version, Logger: s.logger}
	if options.Capacity > 0 {
		limits.Evict = lru.MakeRoom
	}
	guard := room.New(h, limits)
	lru.ExcessBytes = guard.Excess
	cuts := cut.New(h, version.Version)
	controller := members.NewController(s.controller.Members)
	w := wiring{
		controllers:    controller.Known,
		openLog:        guard.Wrap(cuts.Wrap(lru.Guard(version.Wrap(options.Log)))),
		clusterVersion: version.Version,
		extensions: []ext.Extension{
			{Serve: access.Check},
			{Serve: options.Around},
			version.Extension(),
			diff.Extension(h),
			lru.Extension(),
		},
	}
	if s.hasController() && options.Log == nil {
		w.extensions = append(w.extensions, unused.Extension(h))
	}
	cluster := txn.ByController(h)
	if options.Ring != "" {
		shard, err := ring.LoadShard(options.Ring, s.address, options.Group, options.Log != nil)
		if err != nil {
			return wiring{}, err
		}
		s.name, w.fixed = shard.Name, shard.Assignment()
		w.extensions = append(w.extensions, shard.Extension(h))
		cluster = txn.Fixed(shard.Config)
	}
	clock := expiry.NewClock(options.Network)
	lifetimes := expiry.New(h, clock)
	if !s.hasController() && options.Ring == "" {
		cluster = nil
	}
	transactions := txn.New(h, txn.Options{Clock: clock, Lifetimes: lifetimes, Cluster: cluster, Network: options.Network, Logger: s.logger})
	w.extensions = append(w.extensions,
		guard.Extension(),
		load.Extension(h, s.hasController()),
		transactions.Extension(),
		edit.Extension(clock, lifetimes),
		lifetimes.Extension(),
		follow.Extension(h),
		batch.Extension(h),
		scan.Extension(h),
		cuts.Extension(),
		inspect.Extension(h, transactions.Figures, guard.AddFigures),
		skew.Extension(clock.Now, version.Version),
		members.Extension(h, controller, func() *rpc.Pool { return s.pool }),
	)
	return w, nil
}

// ControllerAddresses returns where to look for the controller: at the members that
// the server has heard of, and then at the addresses that it was started with.
func (s *Server) ControllerAddresses() []string { return s.controllers() }
