package net

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachOfManyCallersGetsItsOwnReplyOverTCP(t *testing.T) {
	listener, err := TCP{}.Listen("127.0.0.1:0")
	require.NoError(t, err)
	server := Serve(listener, echo, isBrief, slog.New(slog.DiscardHandler))
	defer server.Close()
	conn := dial(t, TCP{}, listener.Addr().String())

	sizes := []int{0, 1, 100, bufferBytes, smallFrameBytes, smallFrameBytes + 1}
	var callers sync.WaitGroup
	for caller := range 2 * maxCalls {
		callers.Go(func() {
			size := sizes[caller%len(sizes)]
			request := strings.Repeat(fmt.Sprintf("<%d>", caller), size)[:size]
			reply, err := conn.Call(t.Context(), text(request))
			assert.NoError(t, err)
			assert.True(t, request == string(reply), "caller %d got another's reply", caller)
		})
	}
	callers.Wait()
}

func TestASlowCallDelaysNoOtherAndHeartbeatsKeepItAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := newFixture(t, echo).dial()
		slow := begin(t.Context(), conn, "1m")
		synctest.Wait()
		requireEcho(t, conn, "quick")
		assert.Empty(t, slow)
		assert.NoError(t, <-slow)
	})
}

func TestAnIdleConnectionStaysOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := newFixture(t, echo).dial()
		requireEcho(t, conn, "before")
		select {
		case <-conn.Done():
		case <-time.After(10 * stallTimeout):
		}
		requireEcho(t, conn, "after")
	})
}

func TestACancelledCallLeavesTheConnectionUsable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := newFixture(t, echo).dial()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := conn.Call(ctx, text("2s"))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.NotErrorIs(t, err, ErrNotSent)
		assert.Zero(t, conn.callsUnderWay())
		requireEcho(t, conn, "5s") // The abandoned reply arrives meanwhile.
	})
}

// oversized claims a size that it never has to deliver.
type oversized struct{ text }

func (oversized) Size() int { return maxFrameBytes + 1 }

func TestACallThatNeverLeftSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := newFixture(t, func(_ context.Context, request []byte) (Body, error) {
			t.Errorf("%q arrived", request)
			return text(""), nil
		}).dial()
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := conn.Call(cancelled, text("cancelled"))
		assert.ErrorIs(t, err, ErrNotSent)
		assert.ErrorIs(t, err, context.Canceled)
		_, err = conn.Call(t.Context(), oversized{})
		assert.ErrorIs(t, err, ErrNotSent)
		synctest.Wait()
		require.NoError(t, conn.Close())
		_, err = conn.Call(t.Context(), text("closed"))
		assert.ErrorIs(t, err, ErrNotSent)
	})
}

func TestCloseFailsCallsAndEndsTheirHandlers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := make(chan struct{}, 1)
		f := newFixture(t, func(ctx context.Context, _ []byte) (Body, error) {
			<-ctx.Done()
			ended <- struct{}{}
			return text(""), nil
		})
		conn := f.dial()
		call := begin(t.Context(), conn, "wait")
		synctest.Wait()
		require.NoError(t, conn.Close())
		err := <-call
		assert.ErrorIs(t, err, net.ErrClosed)
		assert.NotErrorIs(t, err, ErrNotSent)
		synctest.Wait()
		assert.Len(t, ended, 1)
		assert.Empty(t, f.logged, "a peer that hangs up is no news")
	})
}

// peerThatSays returns a Network whose one peer writes data, and then only reads.
func peerThatSays(data string) Network {
	network := newPipes()
	go func() {
		conn := <-network.dialed
		go func() { _, _ = io.WriteString(conn, data) }()
		_, _ = io.Copy(io.Discard, conn)
	}()
	return network
}

func TestASilentPeerFailsTheCall(t *testing.T) {
	for name, said := range map[string]string{"between frames": "", "within a frame": header(10) + "half"} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, err := dial(t, peerThatSays(greeting+said), "").Call(t.Context(), text("anyone?"))
				assert.ErrorIs(t, err, errSilent)
				assert.NotErrorIs(t, err, ErrNotSent)
			})
		})
	}
}

func TestSilenceIsNoticedThoughEveryCallerGivesUpSooner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := dial(t, peerThatSays(greeting), "")
		ctx, cancel := context.WithTimeout(t.Context(), 3*heartbeatInterval)
		defer cancel()
		require.ErrorIs(t, <-begin(ctx, conn, "anyone?"), context.DeadlineExceeded)
		select {
		case <-conn.Done():
		case <-time.After(silentHeartbeats * heartbeatInterval):
		}
		assert.ErrorIs(t, conn.Err(), errSilent)
	})
}

func TestAnOversizedReplyFailsTheConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := dial(t, peerThatSays(greeting+header(maxFrameBytes+1)), "")
		<-conn.Done()
		assert.ErrorContains(t, conn.Err(), "over the limit")
	})
}

func TestDialSaysWhatIsWrongWithThePeer(t *testing.T) {
	for said, want := range map[string]string{
		"":                         "stopped answering",
		"HTTP/1.1 400 Bad Request": "not a shardkv program",
		"shardkv\xff":              "version 255",
	} {
		synctest.Test(t, func(t *testing.T) {
			_, err := Dial(t.Context(), peerThatSays(said), "")
			assert.ErrorContains(t, err, want)
		})
	}
}
