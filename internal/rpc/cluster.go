package rpc

import (
	"context"
	"errors"
	"fmt"

	"shardkv/internal/protocol"
	"shardkv/net"
)

// This file finds out who is at the other end of a connection. An address says
// little: a server may have stopped, and another cluster's may have taken its port.

// A Tie restricts a Pool to the processes of one cluster.
type Tie struct {
	Cluster uint64
	// Upgraded says that the cluster has no process of version 1. Such a process
	// cannot say which cluster it is in, and is otherwise trusted.
	Upgraded bool
	// Except is an address at which anyone may answer.
	Except string
}

// Tie makes the Pool refuse to call any process outside the cluster.
func (p *Pool) Tie(tie Tie) { p.tie.Store(&tie) }

// A Peer is what a process says about itself.
type Peer struct {
	Version uint64 // the newest of the protocol that it speaks
	protocol.Introduction
}

// Peer asks who listens at address.
func (p *Pool) Peer(ctx context.Context, address string) (Peer, error) {
	c, err := p.connect(ctx, lane{address: address})
	if err != nil {
		return Peer{}, err
	}
	return c.askPeer(ctx)
}

// checkTie refuses a connection to a stranger, before anything is sent on it.
func (p *Pool) checkTie(ctx context.Context, c *connection) error {
	tie := p.tie.Load()
	if tie == nil || tie.Cluster == 0 || tie.Except == c.address {
		return nil
	}
	peer, err := c.askPeer(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", net.ErrNotSent, err)
	}
	if peer.Cluster == tie.Cluster || peer.Version == protocol.Version1 && !tie.Upgraded {
		return nil
	}
	c.peer.Store(nil) // It may have been starting, so the next call asks again.
	return protocol.Refuse(protocol.WrongCluster, "the process at %s belongs to another cluster, or stands alone", c.address)
}

// askPeer asks once for each connection, since the process at the other end
// cannot change while the connection lasts.
//
// A peer of version 1 closes the connection on any message that it does not
// know, which would fail every other call on it. So the question is Done: that
// peer knows the message, and refuses it as a request.
func (c *connection) askPeer(ctx context.Context) (Peer, error) {
	if known := c.peer.Load(); known != nil {
		return *known, nil
	}
	reply, err := c.exchange(ctx, protocol.Body{Message: &protocol.Done{}})
	if _, refused := errors.AsType[*protocol.Refusal](err); err != nil && !refused {
		return Peer{}, err
	}
	peer := &Peer{Version: max(reply.SenderVersion, protocol.Version1)}
	if introduction, ok := reply.Message.(*protocol.Introduction); ok {
		peer.Introduction = *introduction
	}
	c.peer.Store(peer)
	return *peer, nil
}
