package net

// This is the only file of the package that knows about TLS. The other files
// use three hooks: checkForTLS, withPeer and distrustLog. A build without TLS
// replaces this file with one in which the hooks do nothing.

import (
	"context"
	"log/slog"
	"net"

	"shardkv/internal/security/mtls"
)

// MutualTLS returns the Network of a cluster that runs with --certs-dir, from
// the files that kvctl certs made. It shows the node's certificate if dir has
// that, and otherwise the client's or else the data certificate, with which it
// can dial but not listen. It reads the files again for each new connection.
func MutualTLS(dir string) (Network, error) {
	id, err := mtls.Load(dir, mtls.Node, mtls.Client, mtls.Data)
	if err != nil {
		return nil, err
	}
	return id.Network(slog.New(slog.DiscardHandler)), nil
}

// checkForTLS returns an error that says what to do, if the peer began a TLS
// handshake where its greeting should have been.
func checkForTLS(firstBytes []byte) error {
	if mtls.BeginsTLS(string(firstBytes)) {
		return mtls.ErrPeerUsesTLS
	}
	return nil
}

// withPeer returns the context for the requests that arrive on conn, marked
// with the kind of certificate that the peer showed.
func withPeer(ctx context.Context, conn net.Conn) context.Context {
	return mtls.WithPeer(ctx, conn)
}

// A distrustLog logs the connections that were closed for lack of trust.
type distrustLog struct {
	throttled mtls.DistrustLog
}

// report takes care of logging err if it is about trust, and returns whether it was.
func (d *distrustLog) report(log *slog.Logger, peer string, err error) bool {
	if !mtls.Distrusted(err) {
		return false
	}
	d.throttled.Closed(log, peer, err)
	return true
}
