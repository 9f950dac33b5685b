package main

import (
	"bufio"
	"context"
	"errors"
	"log/slog"
	stdnet "net"
	"strings"
	"sync/atomic"

	"shardkv/net"
)

// text is a user's own Body. It stops compiling if the interface gains a method.
type text string

func (t text) Size() int              { return len(t) }
func (t text) Encode(w *bufio.Writer) { w.WriteString(string(t)) }

// countingNetwork is a user's own Network, whose Listen is promoted from TCP.
type countingNetwork struct {
	net.TCP
	dials atomic.Int64
}

func (n *countingNetwork) Dial(ctx context.Context, address string) (stdnet.Conn, error) {
	n.dials.Add(1)
	return n.TCP.Dial(ctx, address)
}

func useNet(ctx context.Context) {
	heading("net")
	var network net.Network = net.TCP{}
	var handler net.Handler = func(_ context.Context, request []byte) (net.Body, error) {
		if string(request) == "nonsense" {
			return nil, errors.New("that makes no sense")
		}
		return text(strings.ToUpper(string(request))), nil
	}
	var brief net.Brief = func(request []byte) bool { return len(request) < 4 }
	listener := must(network.Listen("127.0.0.1:0"))
	var service *net.Server = net.Serve(listener, handler, brief, slog.New(slog.DiscardHandler))

	var conn *net.Conn = must(net.Dial(ctx, network, listener.Addr().String()))
	show(string(must(conn.Call(ctx, text("hi")))), string(must(conn.Call(ctx, text("hello")))), conn.Err())
	_, err := conn.Call(ctx, text("nonsense"))
	<-conn.Done()
	show(err != nil, errors.Is(err, net.ErrNotSent), conn.Err() != nil)
	_, err = conn.Call(ctx, text("late"))
	show(errors.Is(err, net.ErrNotSent))
	show(conn.Close(), service.Close())

	_, err = network.Dial(ctx, "127.0.0.1:no port")
	var body net.Body = text("encoded")
	var encoded strings.Builder
	w := bufio.NewWriter(&encoded)
	body.Encode(w)
	show(err != nil, body.Size(), w.Flush(), encoded.String())
}

// listening is a Network whose one listener is open already.
type listening struct {
	net.TCP
	listener stdnet.Listener
}

func (l listening) Listen(string) (stdnet.Listener, error) { return l.listener, nil }
