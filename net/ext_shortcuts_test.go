package net

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A pipeSocket lets a Conn take its shortcuts on a pipe.
type pipeSocket struct {
	net.Conn
	hungUp, cutOff atomic.Bool
}

func (s *pipeSocket) Write(p []byte) (int, error) {
	if s.cutOff.Load() {
		return len(p), nil
	}
	return s.Conn.Write(p)
}

func (s *pipeSocket) HungUp() bool { return s.hungUp.Load() }

// restingConn returns a Conn whose reader has just begun to rest.
func restingConn(t *testing.T, f fixture) (*Conn, *pipeSocket) {
	pipe, err := f.network.Dial(t.Context(), "")
	require.NoError(t, err)
	require.NoError(t, greet(pipe))
	socket := &pipeSocket{Conn: pipe}
	conn := startConn(socket)
	t.Cleanup(func() { conn.Close() })
	for range 2 {
		requireEcho(t, conn, "quick")
		synctest.Wait()
	}
	require.True(t, conn.isResting())
	return conn, socket
}

func (c *Conn) isResting() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.free
}

func TestACallerThatReadsCanStillGiveUpAndHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, _ := restingConn(t, newFixture(t, echo))
		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		require.ErrorIs(t, <-begin(ctx, conn, "5ms"), context.DeadlineExceeded)
		assert.Equal(t, time.Millisecond, time.Since(began))

		requireEcho(t, conn, "6ms")
		synctest.Wait()
		require.True(t, conn.isResting())
		slow := begin(t.Context(), conn, "1m")
		synctest.Wait()
		began = time.Now()
		requireEcho(t, conn, "quick")
		assert.Zero(t, time.Since(began))
		assert.NoError(t, <-slow)
	})
}

func TestAFailureIsNoticedThoughTheReaderRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, echo)
		conn, socket := restingConn(t, f)
		socket.hungUp.Store(true)
		assert.ErrorIs(t, <-begin(t.Context(), conn, "quick"), ErrNotSent)

		conn, socket = restingConn(t, f)
		began := time.Now()
		socket.Close()
		<-conn.Done()
		assert.Equal(t, longestRest, time.Since(began))

		conn, _ = restingConn(t, f)
		slow := begin(t.Context(), conn, "1m")
		synctest.Wait()
		conn.Close()
		assert.ErrorIs(t, <-slow, net.ErrClosed)
	})
}

func TestNoReplyWaitsWhileTheRightToReadChangesHands(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, _ := restingConn(t, newFixture(t, echo))
		var callers sync.WaitGroup
		for caller := range uint64(3) {
			callers.Go(func() {
				random := rand.New(rand.NewPCG(1, caller))
				for i := range 1000 {
					time.Sleep(time.Duration(random.IntN(4)) * longestRest / 2)
					request, delay := fmt.Sprint("call ", caller, i), time.Duration(0)
					switch random.IntN(10) {
					case 0:
						request += strings.Repeat("x", bufferBytes/3)
					case 1:
						request, delay = "10ms", 10*time.Millisecond
					case 2:
						ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
						assert.ErrorIs(t, <-begin(ctx, conn, "2ms"), context.DeadlineExceeded)
						cancel()
					}
					began := time.Now()
					requireEcho(t, conn, request)
					assert.Equal(t, delay, time.Since(began))
				}
			})
		}
		callers.Wait()
	})
}

func TestACallersOwnTimeoutIsNoSignOfLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, socket := restingConn(t, newFixture(t, echo))
		socket.cutOff.Store(true)
		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, <-begin(ctx, conn, "quick"), context.DeadlineExceeded)
		<-conn.Done()
		assert.Equal(t, (1+silentHeartbeats)*heartbeatInterval, time.Since(began))
	})
}
