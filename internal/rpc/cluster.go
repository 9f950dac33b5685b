package rpc

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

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
	// Restarted, unless it is nil, reports whether a peer of another cluster is what a
	// restart has made of ours. That can happen only to a cluster that is kept in memory.
	Restarted func(address string, peer Peer) bool
	// Witnesses are a few addresses of the cluster, which can say whether the two
	// fields above are out of date.
	Witnesses []string
}

// excuses reports whether a peer may be called although it has not named our cluster.
func (t *Tie) excuses(address string, peer Peer) bool {
	return peer.Version == protocol.Version1 && !t.Upgraded || t.Restarted != nil && t.Restarted(address, peer)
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

// IsStranger reports whether a process of another cluster is found at address.
func (p *Pool) IsStranger(ctx context.Context, address string) bool {
	c, err := p.connect(ctx, lane{address: address})
	if err != nil {
		return false
	}
	peer, err := c.askPeerAgain(ctx)
	isStarting := peer.Version > protocol.Version1 && peer.Cluster == 0
	return err == nil && !isStarting && protocol.Refused(p.checkTie(ctx, c), protocol.WrongCluster)
}

// checkTie refuses a connection to a stranger, before anything is sent on it.
func (p *Pool) checkTie(ctx context.Context, c *connection) error {
	tie := p.tie.Load()
	if tie == nil || tie.Cluster == 0 {
		return nil
	}
	peer, err := c.askPeer(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", net.ErrNotSent, err)
	}
	if peer.Cluster == tie.Cluster {
		return nil
	}
	if tie.excuses(c.address, peer) {
		if !c.witnessed.Load() {
			p.askWitnesses(tie)
			c.witnessed.Store(true)
		}
		if p.tie.Load().excuses(c.address, peer) {
			return nil
		}
	}
	c.peer.Store(nil) // It may have been starting, so the next call asks again.
	return protocol.Refuse(protocol.WrongCluster, "the process at %s belongs to another cluster, or stands alone", c.address)
}

// witnessWait is short, because ranges must go on working while other processes are away.
const witnessWait = 500 * time.Millisecond

// askWitnesses makes a tie stricter, if the cluster has been upgraded since, or turns
// out to be durable. No config announces that, and the client may have been idle.
// It has no caller's context: a caller in a hurry must not cause a stranger to be trusted.
func (p *Pool) askWitnesses(old *Tie) {
	ctx, cancel := context.WithTimeout(p.open, witnessWait)
	defer cancel()
	answers := make([]Peer, len(old.Witnesses))
	var asking sync.WaitGroup
	for i, address := range old.Witnesses {
		asking.Go(func() {
			if c, err := p.connect(ctx, lane{address: address}); err == nil {
				answers[i], _ = c.askPeerAgain(ctx)
			}
		})
	}
	asking.Wait()

	for _, witness := range answers {
		if witness.Cluster == old.Cluster {
			p.tightenTie(witness)
		}
	}
}

// tightenTie adds what a witness has said to the tie, which other calls may be changing too.
func (p *Pool) tightenTie(witness Peer) {
	for {
		current := p.tie.Load()
		if current.Cluster != witness.Cluster {
			return
		}
		tie := *current
		if witness.ClusterVersion > protocol.Version1 {
			tie.Upgraded = true
		}
		if witness.Durable {
			tie.Restarted = nil
		}
		if p.tie.CompareAndSwap(current, &tie) {
			return
		}
	}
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
	return c.askPeerAgain(ctx)
}

func (c *connection) askPeerAgain(ctx context.Context) (Peer, error) {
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
