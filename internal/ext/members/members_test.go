package members

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/sim/simnet"
	"shardkv/net"
)

func TestARefusalDoesNotSendACallerAwayFromTheAddressThatWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := simnet.New()
		defer network.Close()
		listener, err := network.Host("tunnel").Listen("tunnel:1")
		require.NoError(t, err)
		refuse := func(context.Context, protocol.Message) (protocol.Message, error) {
			return nil, protocol.Refuse(protocol.Invalid, "no such server")
		}
		defer rpc.Serve(listener, refuse, func() *protocol.Introduction { return &protocol.Introduction{} }, slog.New(slog.DiscardHandler)).Close()
		pool := rpc.NewPool(network.Host("caller"))
		defer pool.Close()

		c := NewController([]string{"tunnel:1"})
		c.learn([]string{"unreachable:1"})
		_, err = c.Call(t.Context(), pool, &protocol.Move{})
		require.ErrorIs(t, err, net.ErrNotSent)
		for range 2 {
			_, err = c.Call(t.Context(), pool, &protocol.Move{})
			assert.ErrorContains(t, err, "no such server")
		}
	})
}

func TestKnownAddressesKeepTheGivenOnesBehindTheLearned(t *testing.T) {
	c := NewController([]string{"tunnel:1", "b:1"})
	assert.Equal(t, []string{"tunnel:1", "b:1"}, c.Known())
	c.learn([]string{"a:1", "b:1"})
	assert.Equal(t, []string{"a:1", "b:1", "tunnel:1"}, c.Known())
}
