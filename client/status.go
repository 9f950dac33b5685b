package client

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// controllerGroup is the name by which the controller is listed.
const controllerGroup = "controller"

// Status is how the cluster is doing, as far as the controller has heard.
type Status struct {
	Version    uint64         `json:"version"`    // the configuration's number
	Controller ServerStatus   `json:"controller"` // with no name under a ring file
	Servers    []ServerStatus `json:"servers"`
	Moves      []MoveStatus   `json:"moves"`
	Losses     []Loss         `json:"losses"`  // the latest hundred
	Pending    []string       `json:"pending"` // what Wait would wait for, in words
	Warnings   []string       `json:"warnings"`

	// ClusterVersion says which features the cluster has, and which releases can
	// run it. Upgrade raises it.
	ClusterVersion int `json:"cluster_version"`
}

// ServerStatus is one server as of its last poll.
type ServerStatus struct {
	Name      string `json:"name"`
	State     string `json:"state"`  // "up", "down", "draining" or "read-only" (its disk has failed)
	Leader    string `json:"leader"` // the address that serves; empty while down
	Keys      uint64 `json:"keys"`
	Requests  uint64 `json:"requests"`  // data requests served; a MultiGet is one
	Evictions uint64 `json:"evictions"` // of a cache

	Locks     uint64 `json:"locks"`     // keys that transactions have locked now
	Conflicts uint64 `json:"conflicts"` // times that it has made a transaction run again, since its leader's process started
	Aborts    uint64 `json:"aborts"`    // transactions aborted before they were decided, likewise

	Bytes uint64 `json:"bytes"` // of its keys and values
	Room  uint64 `json:"room"`  // how many more bytes it may store, if it has a Limit
	Limit string `json:"limit"` // what it will run out of first: "memory", "disk", or "" for no limit

	Term    uint64         `json:"term"` // goes up with each election
	Members []MemberStatus `json:"members"`
}

// MemberStatus is one process of a server, as its leader sees it.
type MemberStatus struct {
	Address string `json:"address"`
	Up      bool   `json:"up"`
	Lag     uint64 `json:"lag"` // log entries behind the leader
}

var limitNames = map[protocol.Limit]string{protocol.MemoryLimit: "memory", protocol.DiskLimit: "disk"}

func serverStatus(s protocol.ServerStatus) ServerStatus {
	return ServerStatus{
		Name: s.Name, State: s.State, Leader: s.Health.Leader, Keys: s.Keys, Requests: s.Requests, Evictions: s.Evictions, Term: s.Health.Term,
		Locks: s.Figures.Locks, Conflicts: s.Figures.Conflicts, Aborts: s.Figures.Aborts,
		Bytes: s.Figures.Bytes, Room: s.Figures.Room, Limit: limitNames[s.Figures.Limit],
		Members: convert(s.Health.Members, func(m protocol.MemberHealth) MemberStatus { return MemberStatus(m) }),
	}
}

// MoveStatus is a move under way.
type MoveStatus struct {
	ID     uint64   `json:"id"`
	From   string   `json:"from"`
	To     string   `json:"to"`
	Shards []string `json:"shards"`
	Keys   uint64   `json:"keys"` // sent so far
}

// A Loss is ranges whose only copy died with a server.
type Loss struct {
	Server string   `json:"server"`
	Shards []string `json:"shards"`
	Reason string   `json:"reason"`
}

// Status returns the servers, the moves under way and any losses.
func (c *ShardKvClient) Status(ctx context.Context) (Status, error) {
	status, err := c.queryStatus(ctx)
	if err == nil {
		status.Warnings = append(status.Warnings, c.findStrangers(ctx, append([]ServerStatus{status.Controller}, status.Servers...))...)
	}
	return status, err
}

// strangerWait bounds the search for strangers, since a machine that is down may not answer at all.
const strangerWait = 250 * time.Millisecond

// findStrangers returns a warning for each member that is down and whose address
// another cluster has taken. The controller cannot know, because it only hears polls.
func (c *ShardKvClient) findStrangers(ctx context.Context, servers []ServerStatus) (warnings []string) {
	var down []string
	for _, server := range servers {
		for _, member := range server.Members {
			if !member.Up {
				down = append(down, member.Address)
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, strangerWait)
	defer cancel()
	taken := make([]bool, len(down))
	var asking sync.WaitGroup
	for i, address := range down {
		asking.Go(func() { taken[i] = c.pool.IsStranger(ctx, address) })
	}
	asking.Wait()
	for i, address := range down {
		if taken[i] {
			warnings = append(warnings, "the process at "+address+" belongs to another cluster, or stands alone; start the right program there")
		}
	}
	return warnings
}

func (c *ShardKvClient) queryStatus(ctx context.Context) (Status, error) {
	reply, err := ask[*protocol.Status](ctx, c, &protocol.QueryStatus{})
	if err != nil {
		return Status{}, err
	}
	controller := protocol.ServerStatus{Name: controllerGroup, State: "up", Health: reply.Controller}
	if len(c.controller.Members) == 0 {
		controller = protocol.ServerStatus{}
	}
	return Status{
		Version:    reply.Number,
		Servers:    convert(reply.Servers, serverStatus),
		Controller: serverStatus(controller),
		Moves: convert(reply.Moves, func(m protocol.MoveStatus) MoveStatus {
			return MoveStatus{m.Move.ID, m.Move.From.Name, m.Move.To.Name, reply.Placement.Describe(m.Move.Spans), m.Keys}
		}),
		Losses: convert(reply.Losses, func(l protocol.Loss) Loss {
			return Loss{l.Server, reply.Placement.Describe(l.Spans), l.Reason}
		}),
		Pending:  append([]string{}, reply.Pending...),
		Warnings: append([]string{}, reply.Warnings...),

		ClusterVersion: int(max(reply.ClusterVersion, protocol.Version1)),
	}, nil
}

// Wait returns once all data is at its owner. It has no time limit but ctx's.
func (c *ShardKvClient) Wait(ctx context.Context) error {
	waitingFor := c.controllerName()
	isFinal := func(err error) bool { return c.pool.Closed() || !errors.Is(err, ErrUnavailable) }
	err := rpc.Retry(ctx, isFinal, func() error {
		status, err := c.queryStatus(ctx)
		if err != nil || len(status.Pending) == 0 {
			return err
		}
		waitingFor = strings.Join(status.Pending[:min(len(status.Pending), 3)], ", and for ")
		return &failure{kind: ErrUnavailable, text: "still waiting for " + waitingFor}
	})
	if err == nil {
		c.stale.Store(true)
	}
	if err == nil || isFinal(err) {
		return err
	}
	return &failure{ErrUnavailable, "still waiting for " + waitingFor, ctx.Err()}
}

func convert[From, To any](from []From, each func(From) To) []To {
	to := make([]To, len(from))
	for i, element := range from {
		to[i] = each(element)
	}
	return to
}
