// Package rpc sends and serves messages. It joins package net, which moves
// bytes, to package protocol, which gives them meaning.
//
// A call makes one attempt. Whether to try again is the caller's decision,
// because only the caller knows whether a second copy would be harmless.
package rpc

import (
	"context"
	"fmt"

	"shardkv/internal/protocol"
	"shardkv/net"
)

// Call sends request to a server or a controller. If that is a group of several
// members, the request goes to their leader. A refusal comes back as an error.
func (p *Pool) Call(ctx context.Context, group protocol.Group, request protocol.Message) (protocol.Message, error) {
	switch len(group.Members) {
	case 0:
		return nil, fmt.Errorf("%w: it has never contacted the controller", net.ErrNotSent)
	case 1:
		reply, err := p.CallAddress(ctx, group.Members[0], request)
		if leader := leaderHint(err); leader != "" {
			// We were given the address of only one member of a group.
			return p.CallAddress(ctx, leader, request)
		}
		return reply, err
	}
	return p.callLeader(ctx, group, request)
}

// CallAddress sends request to one process. Large values take a connection of
// their own, so that small calls do not queue behind them.
func (p *Pool) CallAddress(ctx context.Context, address string, request protocol.Message) (protocol.Message, error) {
	reply, err := p.callLane(ctx, lane{address: address, bulk: isLargeWrite(request)}, request)
	if read, isRead := request.(*protocol.Read); isRead && protocol.Refused(err, protocol.UseBulkLane) {
		// Only the server could know that the reply would be large.
		again := *read
		again.Bulk = true
		return p.callLane(ctx, lane{address: address, bulk: true}, &again)
	}
	return reply, err
}

func isLargeWrite(request protocol.Message) bool {
	if large, mayBe := request.(interface{ ValueBytes() int }); mayBe {
		return large.ValueBytes() > protocol.BulkBytes
	}
	size := 0
	if write, isWrite := request.(*protocol.Write); isWrite {
		for _, value := range write.Values {
			size += len(value)
		}
	}
	return size > protocol.BulkBytes
}

func (p *Pool) callLane(ctx context.Context, to lane, request protocol.Message) (protocol.Message, error) {
	c, err := p.connect(ctx, to)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", net.ErrNotSent, err)
	}
	if err := p.checkTie(ctx, c); err != nil {
		return nil, err
	}
	return c.call(ctx, request)
}

// send delivers request in a form that the peer can read.
func (c *connection) send(ctx context.Context, request protocol.Message) (protocol.Message, error) {
	body := protocol.Body{Message: request}
	if protocol.AnnouncesVersion(request) {
		peer, err := c.askPeer(ctx)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", net.ErrNotSent, err)
		}
		if peer.Version < protocol.NeededVersion(request) {
			return nil, OlderRelease(c.address)
		}
		if peer.Version > protocol.Version1 {
			body.SenderVersion = protocol.NewestVersion
		}
	}
	reply, err := c.exchange(ctx, body)
	return reply.Message, err
}

// exchange sends one message, and returns the reply.
func (c *connection) exchange(ctx context.Context, request protocol.Body) (protocol.Body, error) {
	data, err := c.conn.Call(ctx, request)
	if err != nil {
		return protocol.Body{}, err
	}
	reply, err := protocol.DecodeBody(data)
	if refusal, refused := reply.Message.(*protocol.Refusal); refused {
		return protocol.Body{}, refusal
	}
	return reply, err
}

// OlderRelease is the error for a process that is too old for a request.
func OlderRelease(address string) error {
	return protocol.Refuse(protocol.Invalid, "%s runs an older release; restart it with the newer program, and then run upgrade", address)
}
