package mtls

import (
	"context"
	"crypto/tls"
	"net"
)

type clientKey struct{}

// WithPeer returns the context for the requests that arrive on conn. Call it
// once conn has been read from, and so has shown its certificate.
func WithPeer(ctx context.Context, conn net.Conn) context.Context {
	secured, ok := conn.(interface{ ConnectionState() tls.ConnectionState })
	if !ok {
		return ctx
	}
	chains := secured.ConnectionState().VerifiedChains
	if len(chains) > 0 && isNode(chains[0][0]) {
		return ctx
	}
	return context.WithValue(ctx, clientKey{}, true)
}

// FromClient reports whether a request came over TLS from a peer that is no
// node. Without TLS, peers cannot be told apart.
func FromClient(ctx context.Context) bool { return ctx.Value(clientKey{}) != nil }
