package up

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"shardkv/internal/balance/balancer"
	"shardkv/internal/balance/dashboard"
	"shardkv/internal/durable/storage"
	"shardkv/internal/replica"
	"shardkv/internal/rpc"
	"shardkv/server"
	"shardkv/shardcontroller"
)

// startsAtOnce bounds the groups that are starting, so that thousands of servers
// do not all call the controller in one instant.
const startsAtOnce = 16

func (c *Cluster) startMembers(ctx context.Context) error {
	for i := range c.manifest.Controller.Members {
		if err := c.startController(&c.manifest.Controller, i); err != nil {
			return err
		}
	}
	starting, ctx := errgroup.WithContext(ctx)
	// A member's start ends only once its group has joined, so whole groups must fit.
	starting.SetLimit(startsAtOnce * len(c.manifest.Controller.Members))
	for _, group := range c.manifest.Servers {
		for i := range group.Members {
			starting.Go(func() error { return c.startServer(ctx, &group, i) })
		}
	}
	return starting.Wait()
}

func (c *Cluster) startController(group *Group, i int) error {
	log, err := c.openLog(group, i)
	if err != nil {
		return err
	}
	b := balancer.Start(balancer.Options{Dynamic: c.manifest.Dynamic, PinTime: c.options.PinTime, Logger: c.logger(group, i)})
	c.releases = append(c.releases, func() error { b.Close(); return nil })
	p := &page{Dashboard: dashboard.Of(b, c.options.HTTP), address: group.Members[i]}
	c.pages = append(c.pages, p)
	controller, err := shardcontroller.Start(shardcontroller.Options{
		Listen: group.Members[i], Log: log, Network: &c.ports, Logger: c.logger(group, i), Around: rpc.Chain(p.around, b.Middleware),
		Placement: c.manifest.Placement, VirtualNodes: c.manifest.VirtualNodes,
	})
	if err == nil {
		c.keep(controller)
	}
	return err
}

func (c *Cluster) startServer(ctx context.Context, group *Group, i int) error {
	log, err := c.openLog(group, i)
	if err != nil {
		return err
	}
	s, err := server.Start(ctx, server.Options{
		Listen: group.Members[i], Controller: c.Controller(), Group: group.Name, Capacity: c.manifest.Capacity,
		Shrink: true, // The manifest proves that the cluster has always had this capacity.
		Log:    log, Network: &c.ports, Logger: c.logger(group, i),
	})
	if err == nil {
		c.keep(s)
	}
	return err
}

func (c *Cluster) keep(member io.Closer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.members = append(c.members, member)
}

// openLog returns nil for a cluster in memory.
func (c *Cluster) openLog(group *Group, i int) (replica.Opener, error) {
	if c.dir == nil {
		return nil, nil
	}
	options := storage.Options{Dir: filepath.Join(c.dir.Name(), group.directory(i)), Members: group.Members}
	if c.manifest.Ready && len(group.Members) > 1 {
		options.Replace = group.Members[i] // which matters only if its folder was emptied
	}
	log, release, err := storage.Open(options, func(reason error) {
		c.options.OnFailure(fmt.Errorf("%s: %w", group.directory(i), reason))
	})
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.releases = append(c.releases, release)
	return log, nil
}
