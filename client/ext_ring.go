package client

import (
	"context"
	"slices"
	"sync"
	"time"

	"shardkv/internal/ext/ring"
	"shardkv/internal/ext/skew"
	"shardkv/internal/protocol"
)

// ringStatusTimeout is how long a shard may take to answer before it counts as down.
const ringStatusTimeout = time.Second

// DialRing returns a client for the fixed cluster that a ring file describes.
// There is no controller, so Join, Leave and Move fail. It connects to each
// server when it first needs to.
func DialRing(_ context.Context, path string, options ...Option) (*ShardKvClient, error) {
	file, err := ring.Load(path)
	if err != nil {
		return nil, protocol.Refuse(protocol.Invalid, "%v", err)
	}
	c := newShardKvClient(options)
	c.useConfig(file.Config())
	c.askController = c.answerFromRing
	c.start()
	return c, nil
}

// answerFromRing plays the controller's part.
func (c *ShardKvClient) answerFromRing(ctx context.Context, request protocol.Message) (protocol.Message, error) {
	switch config := c.routes.Load().config; request.(type) {
	case *protocol.Query:
		return config, nil
	case *protocol.QueryStatus:
		return c.ringStatus(ctx, config), nil
	}
	return nil, protocol.Refuse(protocol.Invalid, "a ring file fixes the membership; for a ring that can change, use a controller with --placement hash")
}

func (c *ShardKvClient) ringStatus(ctx context.Context, config *protocol.Config) *protocol.Status {
	ctx, cancel := context.WithTimeout(ctx, ringStatusTimeout)
	defer cancel()
	replies := make([]*protocol.Status, len(config.Groups))
	offsets := make([]time.Duration, len(config.Groups))
	var asking sync.WaitGroup
	for i, group := range config.Groups {
		asking.Go(func() {
			replies[i], _ = protocol.Expect[*protocol.Status](c.pool.Call(ctx, group, &protocol.QueryStatus{}))
			if reply := replies[i]; reply != nil && len(reply.Servers) == 1 {
				offsets[i] = skew.Offset(reply.Servers[0].Figures.Clock)
			}
		})
	}
	asking.Wait()

	status := &protocol.Status{Number: config.Version.Number, Placement: config.Placement}
	var versions []uint64
	clocks := skew.Offsets{}
	for i, group := range config.Groups {
		line := protocol.ServerStatus{Name: group.Name, State: "down", Health: protocol.Unheard(group)}
		switch reply := replies[i]; {
		case reply == nil:
		case reply.Number != status.Number || len(reply.Servers) != 1 || reply.Servers[0].Name != group.Name:
			status.Warnings = append(status.Warnings, "the server at "+group.Name+"'s address has a different ring file; give everyone the same one")
		default:
			line = reply.Servers[0]
			versions = append(versions, reply.ClusterVersion)
			if line.Figures.Clock != 0 {
				clocks[group.Name] = offsets[i]
			}
		}
		status.Servers = append(status.Servers, line)
	}
	status.Warnings = append(status.Warnings, clocks.Warnings()...)
	// Each shard has its own version, and the cluster can do what all of them can.
	if len(versions) > 0 {
		status.ClusterVersion = slices.Min(versions)
	}
	return status
}
