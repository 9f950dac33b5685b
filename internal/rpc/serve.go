package rpc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	stdnet "net"
	"slices"
	"syscall"

	"shardkv/internal/protocol"
	"shardkv/net"
)

// Listen opens the port named by listen, on network or else over TCP, and
// returns the address that peers should dial. advertise may be empty.
func Listen(network net.Network, listen, advertise string) (stdnet.Listener, string, error) {
	if network == nil {
		network = net.TCP{}
	}
	listen, err := ParseAddress(listen)
	if err != nil {
		return nil, "", err
	}
	listener, err := network.Listen(listen)
	if IsUntrusted(err) {
		return nil, "", fmt.Errorf("cannot listen on %s: %w", listen, err)
	}
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, "", fmt.Errorf("cannot listen on %s: %w; stop what is there, or choose another port (0 picks a free one)", listen, syscall.EADDRINUSE)
	}
	if err != nil {
		return nil, "", fmt.Errorf("cannot listen on %s: %w; choose an address of this machine", listen, err)
	}
	advertised, err := advertisedAddress(listen, listener.Addr().String(), advertise)
	if err != nil {
		listener.Close()
		return nil, "", err
	}
	return listener, advertised, nil
}

// A Handler answers one request.
//
// It may be called on the goroutine that reads the connection, so it must wait
// only by way of ctx.Done. See net.Brief for the reason.
type Handler func(ctx context.Context, request protocol.Message) (protocol.Message, error)

// A Middleware is given a Handler once, and returns the one to use in its place.
// It may also keep the Handler, to ask it questions.
type Middleware func(next Handler) Handler

// Chain returns the Middleware in which a request meets each of these in order.
// Any of them may be nil.
func Chain(layers ...Middleware) Middleware {
	return func(next Handler) Handler {
		for _, layer := range slices.Backward(layers) {
			if layer != nil {
				next = layer(next)
			}
		}
		return next
	}
}

// Serve answers the messages that arrive on listener. introduce says which cluster
// the process is in.
func Serve(listener stdnet.Listener, handle Handler, introduce func() *protocol.Introduction, log *slog.Logger) *net.Server {
	return net.Serve(listener, func(ctx context.Context, data []byte) (net.Body, error) {
		request, err := protocol.DecodeBody(data)
		if errors.Is(err, protocol.ErrUnknownKind) {
			// The caller is newer than we are. Its other calls must not fail with this one.
			return protocol.Body{Message: errUnknownRequest}, nil
		}
		if err != nil {
			return nil, err
		}
		if _, asksWho := request.Message.(*protocol.Done); asksWho {
			return protocol.Body{Message: introduce(), SenderVersion: protocol.NewestVersion}, nil
		}
		if request.SenderVersion != 0 {
			ctx = context.WithValue(ctx, callerVersionKey{}, request.SenderVersion)
		}
		return protocol.Body{Message: protocol.Reply(handle(ctx, request.Message))}, nil
	}, protocol.AnsweredAtOnce, log)
}

var errUnknownRequest = protocol.Refuse(protocol.Invalid, "the peer runs an older release, which does not know this request; restart it with the newer program, and then run upgrade")

type callerVersionKey struct{}

// CallerVersion returns the version that a request's sender speaks, if requests
// of that kind announce it. The reply must not need a newer one.
func CallerVersion(ctx context.Context) uint64 {
	version, _ := ctx.Value(callerVersionKey{}).(uint64)
	return max(version, protocol.Version1)
}
