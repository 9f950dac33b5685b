package rpc

import (
	"context"
	"log/slog"
	stdnet "net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/protocol"
	"shardkv/net"
)

type countedTCP struct {
	net.TCP
	dials atomic.Int64
}

func (c *countedTCP) Dial(ctx context.Context, address string) (stdnet.Conn, error) {
	c.dials.Add(1)
	return c.TCP.Dial(ctx, address)
}

func TestOnlyLargeValuesTakeASecondConnection(t *testing.T) {
	values := map[string]string{"small": "v", "large": strings.Repeat("v", protocol.BulkBytes+1)}
	listener, address, err := Listen(nil, "0", "")
	require.NoError(t, err)
	defer Serve(listener, func(_ context.Context, request protocol.Message) (protocol.Message, error) {
		if read, isRead := request.(*protocol.Read); isRead {
			value := values[read.Keys[0]]
			return &protocol.Results{Results: []protocol.Result{{Value: value}}}, read.CheckReply(len(value))
		}
		return &protocol.Results{}, nil
	}, nil, slog.New(slog.DiscardHandler)).Close()

	for key, connections := range map[string]int64{"small": 1, "large": 2} {
		for _, request := range []protocol.Message{&protocol.Read{Keys: []string{key}}, &protocol.Write{Values: []string{values[key]}}} {
			network := &countedTCP{}
			pool := NewPool(network)
			_, err := pool.Connect(t.Context(), address)
			require.NoError(t, err)
			reply, err := protocol.Expect[*protocol.Results](pool.CallAddress(t.Context(), address, request))
			require.NoError(t, err)
			for _, result := range reply.Results {
				assert.Len(t, result.Value, len(values[key]))
			}
			assert.Equal(t, connections, network.dials.Load(), "%T of a %s value", request, key)
			pool.Close()
		}
	}
}
