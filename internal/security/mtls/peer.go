package mtls

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
)

// dataOnly is the organizational unit that limits a certificate to data. The
// limit is the mark, so a certificate without one keeps a client's full rights.
const dataOnly = "shardkv data only"

type roleKey struct{}

// WithPeer returns the context for the requests that arrive on conn. Call it
// once conn has been read from, and so has shown its certificate.
func WithPeer(ctx context.Context, conn net.Conn) context.Context {
	secured, ok := conn.(interface{ ConnectionState() tls.ConnectionState })
	if !ok {
		return ctx
	}
	chains := secured.ConnectionState().VerifiedChains
	switch {
	case len(chains) == 0 || slices.Contains(chains[0][0].Subject.OrganizationalUnit, dataOnly):
		return context.WithValue(ctx, roleKey{}, Data)
	case isNode(chains[0][0]):
		return ctx
	}
	return context.WithValue(ctx, roleKey{}, Client)
}

// PeerRole returns the role of the peer that sent a request. Without TLS, peers
// cannot be told apart, and each counts as a Node.
func PeerRole(ctx context.Context) Role {
	if role, limited := ctx.Value(roleKey{}).(Role); limited {
		return role
	}
	return Node
}
