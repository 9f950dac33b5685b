// Package up runs a whole cluster in one process, on real sockets.
package up

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"shardkv/client"
	"shardkv/internal/balance/balancer"
	"shardkv/internal/ctl/local"
	"shardkv/internal/durable/storage"
	"shardkv/net"
	"shardkv/shardcontroller"
)

// Options describe a cluster. Port, Servers, Replicas and Settings lay out a new
// one, and count for nothing if DataDir holds one already.
type Options struct {
	// Port is the controller's first, and every other member takes the next one.
	// With zero, each takes a free port.
	Port     int
	Servers  int
	Replicas int    // members of each group; more than 1 only with a DataDir
	DataDir  string // empty to keep everything in memory
	Settings
	MaxMemory int64 // of each server
	PinTime   time.Duration
	HTTP      string // where the caller serves the Dashboard

	// OpenStore is as in storage.Options. A cluster on the disk store needs it.
	OpenStore func(dir string) (storage.DiskStore, error)
	// Accept, if set, may refuse the cluster that DataDir holds.
	Accept func(Layout) error
	// OnFailure is required with a DataDir. It hears that a member can never take
	// part, and should end Start's context.
	OnFailure func(error)
	Network   net.Network // TCP if nil
	Logger    *slog.Logger
}

// A Cluster is a controller and its servers.
type Cluster struct {
	options  Options
	dir      *os.File // nil in memory
	manifest manifest
	ports    local.Ports
	pages    []*page     // one for each member of the controller
	running  atomic.Bool // between Start and Close

	controllers []*shardcontroller.Controller
	balancers   []*balancer.Balancer
	servers     []*local.Member
}

// Start returns a new cluster once the keyspace is spread evenly and every shard
// is served, and an old one as it was, perhaps before its elections have ended.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	c := &Cluster{options: options, manifest: manifest{Version: manifestVersion, Layout: plan(options)}}
	c.ports.Network = cmp.Or[net.Network](options.Network, net.TCP{})
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	c.running.Store(true)
	return c, nil
}

func (c *Cluster) start(ctx context.Context) error {
	if err := c.recall(); err != nil {
		return err
	}
	if err := c.openPorts(); err != nil {
		return err
	}
	if c.manifest.Ready {
		return c.startMembers(ctx)
	}
	if err := c.record(); err != nil {
		return err
	}
	if err := c.startMembers(ctx); err != nil {
		return err
	}
	if err := c.balance(ctx); err != nil {
		return err
	}
	c.manifest.Ready = true
	return c.record()
}

// openPorts writes the chosen port in place of each 0. It runs before the manifest is
// written, which must record no port that is another program's.
func (c *Cluster) openPorts() (err error) {
	for _, group := range c.manifest.groups() {
		for i, wanted := range group.Members {
			if group.Members[i], err = c.ports.Open(wanted); err != nil {
				return err
			}
		}
	}
	return nil
}

// recall takes up the cluster in the data directory, if there is one.
func (c *Cluster) recall() (err error) {
	path := c.options.DataDir
	if path == "" {
		return nil
	}
	if c.dir, err = openDirectory(path); err != nil {
		return err
	}
	old, err := readManifest(path)
	if old == nil {
		return err
	}
	c.manifest = *old
	if c.options.Accept != nil {
		if err := c.options.Accept(old.Layout); err != nil {
			return err
		}
	}
	if !old.Ready {
		return nil
	}
	folders, err := emptied(path, &old.Layout)
	for _, folder := range folders {
		c.options.Logger.Warn(fmt.Sprintf("%s is empty or gone: a new member takes its place", folder), "event", "replacing")
	}
	return err
}

func (c *Cluster) record() error {
	if c.dir == nil {
		return nil
	}
	return c.manifest.write(c.dir)
}

func (c *Cluster) balance(ctx context.Context) error {
	admin, err := client.Dial(ctx, c.Controller(), client.WithNetwork(c.options.Network))
	if err != nil {
		return err
	}
	defer admin.Close()
	if err := admin.Balance(ctx); err != nil {
		return err
	}
	return admin.Wait(ctx)
}

// Controller returns the controller's addresses, with commas between.
func (c *Cluster) Controller() string {
	return strings.Join(c.manifest.Controller.Members, ",")
}

// Servers returns the servers.
func (c *Cluster) Servers() []Group {
	return c.manifest.Servers
}

// Members returns the members of all the servers.
func (c *Cluster) Members() []*local.Member {
	return c.servers
}

// Close stops everything at once. Nothing drains or is handed over, as nobody
// would be left to take it.
func (c *Cluster) Close() error {
	c.running.Store(false)
	var errs []error
	for _, member := range slices.Backward(c.servers) {
		errs = append(errs, member.Close())
	}
	for _, member := range slices.Backward(c.controllers) {
		errs = append(errs, member.Close())
	}
	for _, b := range c.balancers {
		b.Close()
	}
	errs = append(errs, c.ports.Close())
	if c.dir != nil {
		errs = append(errs, c.dir.Close())
	}
	return errors.Join(errs...)
}
