package net

import (
	"context"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// startOfFrame is just enough of a frame for the server to set its whole size aside.
func startOfFrame(size int) string { return header(size) + strings.Repeat("x", smallFrameBytes+1) }

func TestABadPeerLosesOnlyItsOwnConnection(t *testing.T) {
	for name, c := range map[string]struct {
		sent, logged string
		hangsUp      bool
	}{
		"not ours":              {sent: "GET / HTTP/1.1\r\n\r\n", logged: "not a shardkv program"},
		"another version":       {sent: "shardkv\xff", logged: "version 255"},
		"no greeting":           {sent: "", logged: "timeout"},
		"oversized":             {sent: greeting + header(maxFrameBytes+1), logged: "over the limit"},
		"nonsense":              {sent: greeting + header(8) + "nonsense", logged: "that made no sense"},
		"header cut short":      {sent: greeting + header(8)[:5], logged: "cut short", hangsUp: true},
		"body missing":          {sent: greeting + header(8), logged: "cut short", hangsUp: true},
		"large body cut short":  {sent: greeting + startOfFrame(maxFrameBytes), logged: "cut short", hangsUp: true},
		"stalls in a header":    {sent: greeting + header(8)[:5], logged: "cut short"},
		"stalls in a body":      {sent: greeting + header(8) + "half", logged: "cut short"},
		"stalls in a large one": {sent: greeting + startOfFrame(maxFrameBytes), logged: "cut short"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, echo)
				bystander := f.dial()
				underWay := begin(t.Context(), bystander, "1m")
				bad := f.send(c.sent)
				if c.hangsUp {
					require.NoError(t, bad.SetReadDeadline(time.Now().Add(time.Millisecond)))
				}
				_, _ = io.Copy(io.Discard, bad) // until the server closes it, or the deadline
				bad.Close()
				assert.Contains(t, <-f.logged, c.logged)
				assert.NoError(t, <-underWay)
				assert.Empty(t, f.logged)
			})
		})
	}
}

func TestAPeerThatNeverReadsIsThrottledAndThenDropped(t *testing.T) {
	for name, c := range map[string]struct{ size, admitted int }{
		"by count": {1, maxCalls},
		"by bytes": {smallFrameBytes, connectionWindow / smallFrameBytes},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var handled atomic.Int64
				reply := text(strings.Repeat("x", 1<<20))
				f := newFixture(t, func(context.Context, []byte) (Body, error) {
					handled.Add(1)
					return reply, nil
				})
				f.send(greeting + strings.Repeat(header(c.size)+strings.Repeat("x", c.size), 4*c.admitted))
				synctest.Wait()
				assert.EqualValues(t, c.admitted, handled.Load())
				assert.Contains(t, <-f.logged, "does not read its replies")
			})
		})
	}
}

func TestAHeaderAloneReservesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, echo)
		for range 10 {
			f.send(greeting + header(maxFrameBytes))
		}
		synctest.Wait()
		requireEcho(t, f.dial(), strings.Repeat("x", 2<<20))
		assert.Empty(t, f.logged, "the call waited for the others to be dropped")
	})
}

// A chunk of a move is a little over the small size, and has to get through.
func TestModestFramesDoNotQueueBehindHugeOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, echo)
		for range 10 {
			f.send(greeting + startOfFrame(maxFrameBytes))
		}
		synctest.Wait()
		requireEcho(t, f.dial(), strings.Repeat("x", 4*smallFrameBytes))
		assert.Empty(t, f.logged, "the call waited for the others to be dropped")
	})
}

func TestPeersThatStallInHugeFramesGiveWayBeforeACallerTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, echo)
		for range 4 {
			f.send(greeting + startOfFrame(maxFrameBytes))
		}
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		assert.NoError(t, <-begin(ctx, f.dial(), strings.Repeat("x", 2<<20)))
	})
}

func TestAnsweredFramesGiveTheirBudgetBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := newFixture(t, func(context.Context, []byte) (Body, error) { return text(""), nil }).dial()
		request := strings.Repeat("x", mediumFrameBytes)
		for range mediumBudget/mediumFrameBytes + 1 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			require.NoError(t, <-begin(ctx, conn, request))
			cancel()
		}
	})
}

func TestPeerThatDripsALargeFrameIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := newFixture(t, echo).send(greeting + startOfFrame(2*mediumFrameBytes))
		var err error
		for sent := 0; err == nil && sent < 60; sent++ {
			time.Sleep(time.Second)
			_, err = conn.Write([]byte("x"))
		}
		assert.Error(t, err)
	})
}
