package rpc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	stdnet "net"
	"syscall"

	"shardkv/internal/protocol"
	"shardkv/internal/security/mtls"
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
	if mtls.Distrusted(err) {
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
type Handler func(ctx context.Context, request protocol.Message) (protocol.Message, error)

// Serve answers the messages that arrive on listener.
func Serve(listener stdnet.Listener, handle Handler, log *slog.Logger) *net.Server {
	return net.Serve(listener, func(ctx context.Context, data []byte) (net.Body, error) {
		request, err := protocol.Decode(data)
		if err != nil {
			return nil, err
		}
		if mtls.FromClient(ctx) && !openToClients(request) {
			return protocol.Body{Message: refuseClient(request)}, nil
		}
		return protocol.Body{Message: protocol.Reply(handle(ctx, request))}, nil
	}, protocol.Brief, log)
}
