package client_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/protocol"
	"shardkv/net"
	"shardkv/tests/harness/cluster"
)

// assertKind checks that err is of the wanted kind and of no other.
func assertKind(t *testing.T, want, err error, about ...string) {
	t.Helper()
	for _, kind := range []error{
		client.ErrNotFound, client.ErrNoOwner, client.ErrWrongServer,
		client.ErrUnavailable, client.ErrUnknownOutcome, client.ErrInvalid,
	} {
		assert.Equal(t, errors.Is(want, kind), errors.Is(err, kind), "%s is %q a case of %q?", about, err, kind)
	}
}

// briefly bounds a call that can end only by running out of time.
func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func TestAMissingKeyIsNamed(t *testing.T) {
	forBothClients(t, func(t *testing.T, kv store) {
		require.NoError(t, kv.Put(t.Context(), "apple", ""))
		_, err := kv.MultiGet(t.Context(), []string{"apple", "zebra", "bear"})
		assertKind(t, client.ErrNotFound, err)
		assert.ErrorContains(t, err, `"zebra"`)
		_, err = kv.Delete(t.Context(), "Apple")
		assertKind(t, client.ErrNotFound, err)
	})
}

func TestAKeyThatIsNotServedSpoilsTheWholeBatch(t *testing.T) {
	c := cluster.Start(t)
	only := c.AddServer().Addr()
	c.Move(only, "[A, G]")
	keys := []string{"apple", "windmill"}

	err := c.Client.MultiPut(t.Context(), keys, keys)
	assertKind(t, client.ErrNoOwner, err)
	assert.ErrorContains(t, err, "move "+only+" W W")
	assertKind(t, client.ErrWrongServer, cluster.DialServer(t, only).MultiPut(t.Context(), keys, keys))
	_, err = c.Client.Get(t.Context(), "apple")
	assertKind(t, client.ErrNotFound, err)
}

func TestADeadServerIsUnavailableAndNamed(t *testing.T) {
	c := cluster.Start(t)
	dead := c.AddServer()
	c.Move(dead.Addr(), "[0, Z]")
	c.Wait()
	require.NoError(t, dead.Close())

	err := cluster.Dial(t, c.Controller.Addr()).Put(briefly(t), "a", "1")
	assertKind(t, client.ErrUnavailable, err)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.ErrorContains(t, err, dead.Addr())
	_, err = client.DialServer(t.Context(), dead.Addr())
	assertKind(t, client.ErrUnavailable, err)
	_, err = client.Dial(t.Context(), dead.Addr())
	assertKind(t, client.ErrUnavailable, err)
}

func TestOnlyAWriteThatWasSentHasAnUnknownOutcome(t *testing.T) {
	arrived := make(chan struct{}, 10)
	listener, err := net.TCP{}.Listen("127.0.0.1:0")
	require.NoError(t, err)
	mute := net.Serve(listener, func(ctx context.Context, request []byte) (net.Body, error) {
		if done := (&protocol.Done{}); bytes.Equal(request, protocol.Encode(done)) {
			return protocol.Body{Message: done}, nil // DialServer asks who is there.
		}
		arrived <- struct{}{}
		<-ctx.Done()
		return nil, ctx.Err()
	}, nil, slog.New(slog.DiscardHandler))
	defer mute.Close()
	kv := cluster.DialServer(t, listener.Addr().String())

	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-arrived; cancel() }()
	err = kv.Put(ctx, "a", "sent")
	assertKind(t, client.ErrUnknownOutcome, err)
	assert.ErrorIs(t, err, context.Canceled)

	assertKind(t, client.ErrUnavailable, kv.Put(ctx, "a", "cancelled before it began"))
	_, err = kv.Get(briefly(t), "a")
	assertKind(t, client.ErrUnavailable, err)
}

func TestCallsAfterCloseFailWithoutWaiting(t *testing.T) {
	assertClosed := func(t *testing.T, err error) {
		t.Helper()
		assertKind(t, client.ErrUnavailable, err)
		assert.ErrorContains(t, err, "the client is closed")
		assert.NotErrorIs(t, err, context.DeadlineExceeded)
	}
	forBothClients(t, func(t *testing.T, kv store) {
		require.NoError(t, kv.Close())
		require.NoError(t, kv.Close())
		assertClosed(t, kv.MultiPut(t.Context(), []string{"a", "z"}, []string{"1", "2"}))
		_, err := kv.Get(t.Context(), "a")
		assertClosed(t, err)
	})
	t.Run("calls to the controller", func(t *testing.T) {
		kv, ctx := cluster.Start(t).Client, cluster.Context(t)
		require.NoError(t, kv.Close())
		assertClosed(t, kv.Put(ctx, "unowned", "1"))
		assertClosed(t, kv.Balance(ctx))
		assertClosed(t, kv.Wait(ctx))
	})
}

func TestTheWrongKindOfAddressIsExplained(t *testing.T) {
	c := cluster.Start(t)
	_, err := client.Dial(t.Context(), c.AddServer().Addr())
	assertKind(t, client.ErrInvalid, err)
	assert.ErrorContains(t, err, "is a server, not a shardcontroller")

	err = cluster.DialServer(t, c.Controller.Addr()).Put(t.Context(), "a", "1")
	assertKind(t, client.ErrInvalid, err)
	assert.ErrorContains(t, err, "is a shardcontroller, not a server")

	_, err = client.Dial(t.Context(), "no address")
	assertKind(t, client.ErrInvalid, err)
	_, err = client.DialServer(t.Context(), "no address")
	assertKind(t, client.ErrInvalid, err)
}
