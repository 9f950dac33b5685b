package client

import (
	"context"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// A SimpleClient talks to one server. A key that the server does not hold
// fails with ErrWrongServer.
type SimpleClient struct {
	commands
	pool   *rpc.Pool
	server protocol.Group
}

// DialServer connects to the server at an address. It fails at once if nothing
// listens there.
func DialServer(ctx context.Context, server string, options ...Option) (*SimpleClient, error) {
	server, err := rpc.ParseAddress(server)
	if err != nil {
		return nil, protocol.Refuse(protocol.Invalid, "%v", err)
	}
	c := &SimpleClient{pool: newPool(options), server: protocol.Group{Name: server, Members: []string{server}}}
	c.transport = c
	ctx, cancel := c.withDefaultTimeout(ctx)
	defer cancel()
	peer, err := c.pool.Peer(ctx, server)
	if err != nil {
		c.Close()
		return nil, unavailable(ctx, "the server at "+server, err)
	}
	c.pool.Tie(rpc.Tie{
		Cluster:  peer.Cluster,
		Upgraded: peer.ClusterVersion > protocol.Version1,
		// A server in memory may come back in a new cluster, and is followed there.
		Restarted: func(_ string, now rpc.Peer) bool { return peer.Founder != "" && now.Founder == peer.Founder },
	})
	return c, nil
}

// Close fails the calls under way, and drops the connection.
func (c *SimpleClient) Close() error {
	c.releaseLargeRecords()
	c.pool.Close()
	return nil
}

func (c *SimpleClient) route(ctx context.Context, r *request) error {
	return c.retry(ctx, func() error { return r.send(ctx, c.pool, c.server, 0, false, r.indexes()) })
}

// retry repeats a call to the server until it is answered.
func (c *SimpleClient) retry(ctx context.Context, call func() error) error {
	isNotHeld := func(err error) bool { return protocol.Refused(err, protocol.NotHeld) }
	err := retry(ctx, c.server.Name, isNotHeld, call)
	if isNotHeld(err) {
		return &failure{kind: ErrWrongServer, text: c.server.Name + " refused: " + err.Error() + "; ask the key's owner, or use client, which finds it"}
	}
	return err
}
