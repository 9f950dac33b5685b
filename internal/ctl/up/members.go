package up

import (
	"context"
	"fmt"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"shardkv/internal/balance/balancer"
	"shardkv/internal/balance/dashboard"
	"shardkv/internal/ctl/local"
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
			member := c.newServer(&group, i)
			c.servers = append(c.servers, member)
			starting.Go(func() error { return member.Start(ctx) })
		}
	}
	return starting.Wait()
}

func (c *Cluster) startController(group *Group, i int) error {
	b := balancer.Start(balancer.Options{Dynamic: c.manifest.Dynamic, PinTime: c.options.PinTime, Logger: c.logger(group, i)})
	c.balancers = append(c.balancers, b)
	p := &page{Dashboard: dashboard.Of(b, dashboard.Options{Listen: c.options.HTTP}), address: group.Members[i]}
	c.pages = append(c.pages, p)
	controller, err := shardcontroller.Start(shardcontroller.Options{
		Listen: group.Members[i], Log: c.log(group, i), Network: &c.ports, Logger: c.logger(group, i), Around: rpc.Chain(p.around, b.Middleware),
		Placement: c.manifest.Placement, VirtualNodes: c.manifest.VirtualNodes,
	})
	if err == nil {
		c.controllers = append(c.controllers, controller)
	}
	return err
}

func (c *Cluster) newServer(group *Group, i int) *local.Member {
	return &local.Member{Name: group.memberName(i), Options: server.Options{
		Listen: group.Members[i], Controller: c.Controller(), Group: group.Name, Capacity: c.manifest.Capacity,
		Shrink: true, // The manifest proves that the cluster has always had this capacity.
		Log:    c.log(group, i), Network: &c.ports, Logger: c.logger(group, i), MaxMemory: c.options.MaxMemory,
	}}
}

// log returns nil for a cluster in memory.
func (c *Cluster) log(group *Group, i int) replica.Opener {
	if c.dir == nil {
		return nil
	}
	options := storage.Options{Dir: filepath.Join(c.dir.Name(), group.directory(i)), Members: group.Members}
	if group != &c.manifest.Controller {
		options.Store, options.OpenStore = c.manifest.Store, c.options.OpenStore
	}
	if len(group.Members) > 1 {
		options.Replace = group.Members[i] // which matters only if its folder was emptied
	}
	return storage.Log(options, func(reason error) {
		c.options.OnFailure(fmt.Errorf("%s: %w", group.directory(i), reason))
	})
}
