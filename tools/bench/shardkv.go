package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"shardkv/client"
	"shardkv/common"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/net"
	"shardkv/tools/bench/load"
)

// A layout is a kind of shardkv cluster. Every setting that it does not name is the default.
type layout struct {
	servers, members int
	durable          bool
	serverFlags      []string
}

var (
	inMemory    = layout{servers: shards, members: 1}
	onDisk      = layout{servers: shards, members: 1, durable: true}
	threeGroups = layout{servers: shards, members: 3, durable: true}
	oneGroup    = layout{servers: 1, members: 3, durable: true}
)

// A cluster is shardkv, with a process for each member.
type cluster struct {
	site       *site
	controller string
	servers    []string       // names, in the order of their ranges
	members    map[string]int // places at the site, by address
	admin      *client.ShardKvClient
}

func (l layout) start(site *site) (system, error) { return l.startCluster(today, site) }

func (l layout) startCluster(v version, site *site) (*cluster, error) {
	c := &cluster{site: site, controller: site.freeAddress(), members: map[string]int{}}
	launch := func(program, address string, args ...string) (err error) {
		if l.durable {
			args = append(args, "--data-dir", "data")
		}
		c.members[address], err = site.launch(v.program(program), append([]string{address}, args...)...)
		return err
	}
	if err := launch("shardcontroller", c.controller); err != nil {
		return nil, err
	}
	for i := range l.servers {
		addresses := site.freeAddresses(l.members)
		name, args := addresses[0], append([]string{c.controller}, l.serverFlags...)
		if l.members > 1 {
			name = fmt.Sprint("group", i)
			args = append(args, "--group", name, "--members", strings.Join(addresses, ","))
		}
		c.servers = append(c.servers, name)
		for _, address := range addresses {
			if err := launch("server", address, args...); err != nil {
				return nil, err
			}
		}
	}
	if err := c.awaitServers(); err != nil {
		return nil, err
	}
	return c, c.splitEvenly()
}

func (c *cluster) awaitServers() error {
	err := c.site.await("the controller", func() (err error) {
		c.admin, err = client.Dial(context.Background(), c.controller)
		return err
	})
	if err != nil {
		return err
	}
	c.site.onStop(func() { c.admin.Close() })
	return c.site.await("the servers", func() error {
		_, err := c.statuses()
		return err
	})
}

func (c *cluster) splitEvenly() error {
	start := ""
	for i, server := range c.servers {
		end := ""
		if i+1 < len(c.servers) {
			end = load.Keyset{Prefix: usualPrefix}.Bound(float64(i+1) / float64(len(c.servers)))
		}
		if err := c.assign(server, start, end); err != nil {
			return err
		}
		start = end
	}
	ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
	defer cancel()
	return c.admin.Wait(ctx)
}

func (c *cluster) assign(server, start, end string) error {
	shard, err := common.ShardBetween(start, end)
	if err != nil {
		return err
	}
	return c.admin.Move(context.Background(), server, shard)
}

// statuses fails unless every server is up.
func (c *cluster) statuses() (statuses []client.ServerStatus, err error) {
	status, err := c.admin.Status(context.Background())
	if err != nil {
		return nil, err
	}
	for _, name := range c.servers {
		i := slices.IndexFunc(status.Servers, func(s client.ServerStatus) bool { return s.Name == name && s.State == "up" })
		if i < 0 {
			return nil, fmt.Errorf("%s is not up", name)
		}
		statuses = append(statuses, status.Servers[i])
	}
	return statuses, nil
}

func (c *cluster) ways() []way {
	return []way{{dial: func() (load.Store, error) { return client.Dial(context.Background(), c.controller) }}}
}

func (c *cluster) keyCounts() (counts []int, err error) {
	statuses, err := c.statuses()
	for _, status := range statuses {
		counts = append(counts, int(status.Keys))
	}
	return counts, err
}

func (c *cluster) move(to int) (time.Duration, error) {
	return c.moveRange(to, usualPrefix, load.Keyset{Prefix: usualPrefix}.Bound(movingShare))
}

// moveRange times a move up to its commit. Wait would go on until the servers
// that took no part had polled too.
func (c *cluster) moveRange(to int, start, end string) (time.Duration, error) {
	pool := rpc.NewPool(net.TCP{})
	defer pool.Close()
	span := keyspace.Span{Start: keyspace.Position(start), End: keyspace.Position(end)}
	commanded := time.Now()
	if err := c.assign(c.servers[to], start, end); err != nil {
		return 0, err
	}
	err := c.site.watch("the move", func() error { return c.holds(pool, c.servers[to], span) })
	return time.Since(commanded), err
}

// holds fails unless the server is the holder of the whole span.
func (c *cluster) holds(pool *rpc.Pool, server string, span keyspace.Span) error {
	controller := protocol.Group{Members: []string{c.controller}}
	config, err := protocol.Expect[*protocol.Config](pool.Call(context.Background(), controller, &protocol.Query{}))
	if err != nil {
		return err
	}
	for _, holding := range config.Holdings {
		overlaps := holding.Span.EndsAfter(span.Start) && span.EndsAfter(holding.Span.Start)
		if holder := config.Groups[holding.Group].Name; overlaps && holder != server {
			return fmt.Errorf("%s holds %s", holder, holding.Span)
		}
	}
	return nil
}

func (c *cluster) leader() (int, uint64, error) {
	statuses, err := c.statuses()
	if err != nil {
		return 0, 0, err
	}
	group := statuses[0]
	behind := func(m client.MemberStatus) bool { return !m.Up || m.Lag > 0 }
	if group.Leader == "" || slices.ContainsFunc(group.Members, behind) {
		return 0, 0, fmt.Errorf("its members are %+v", group.Members)
	}
	return c.members[group.Leader], group.Term, nil
}
