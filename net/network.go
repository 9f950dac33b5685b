// Package net carries calls between shardkv's programs. A Conn is one
// long-lived connection that any number of goroutines share, and a Server
// answers their calls. Neither knows what the bytes mean.
//
// A call goes from Conn.Call in conn.go, as a frame (frame.go), to the server's
// session for that connection (session.go), which runs the Handler (server.go).
// Nothing here retries: a call is sent at most once.
package net

import (
	"context"
	"net"
	"time"
)

// A Network makes connections. Tests supply one that loses and delays them.
type Network interface {
	Dial(ctx context.Context, address string) (net.Conn, error)
	Listen(address string) (net.Listener, error)
}

// TCP is the real Network.
type TCP struct{}

// Dial connects to address.
func (TCP) Dial(ctx context.Context, address string) (net.Conn, error) {
	var dialer net.Dialer
	return dialer.DialContext(ctx, "tcp", address)
}

// Listen accepts connections at address.
func (TCP) Listen(address string) (net.Listener, error) { return net.Listen("tcp", address) }

// These limits bound the memory that a peer can make us hold. At a limit, a
// server stops reading until there is room again.
const (
	maxConnections  = 10_000
	maxCalls        = 256       // under way on one connection
	maxFrameBytes   = 80 << 20  // the largest batch, with room for its framing
	bufferBytes     = 16 << 10  // See protocol.DecodeBody before raising this.
	largeWriteBytes = 256 << 10 // A large reply is written in pieces of this size.

	// Small requests count against their own connection, so they never wait for another's.
	smallFrameBytes  = 64 << 10
	connectionWindow = 256 << 10

	// Larger requests count against one of two budgets that all connections share.
	// There are two so that a move's chunks do not queue behind the largest values.
	mediumFrameBytes = 1 << 20
	mediumBudget     = 32 << 20
	largeBudget      = 128 << 20

	// A request that waits for long counts against this budget instead: see
	// budget.Park. Each one is charged a minimum, for its goroutine.
	parkedBudget  = 64 << 20
	parkedMinimum = 16 << 10
)

// These limits bound the time for which a peer can make us wait.
const (
	dialTimeout = 3 * time.Second

	// A server that owes a reply sends heartbeats. That is how a caller tells a
	// slow server from one that is paused or cut off.
	heartbeatInterval = 250 * time.Millisecond
	silentHeartbeats  = 6 // A caller gives up after it has missed this many.

	// A peer that stops in the middle of a frame, or stops reading, is dropped.
	stallTimeout = 10 * time.Second

	// While its frame holds a shared budget, a peer is dropped sooner, and also
	// if it keeps that budget by sending a byte now and then.
	sharedStallTimeout = silentHeartbeats * heartbeatInterval
	slowestRate        = 256 << 10 // bytes a second
)
