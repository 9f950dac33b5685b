package faults

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
)

// Writers that outrun a move, and things that must not pile up.

func TestAMoveEndsHoweverFastTheWriters(t *testing.T) {
	const linkRate = 1 << 20
	for what, c := range map[string]struct {
		writers, keys, bytes int
		appends              bool
	}{
		"small values": {writers: 32, keys: 4000, bytes: 2 << 10},
		"large values": {writers: 4, keys: 16, bytes: 256 << 10},
		"more writers than half the link can serve in time": {writers: 48, keys: 1000, bytes: 128 << 10},
		"appends to large values":                           {writers: 4, keys: 16, bytes: 256 << 10, appends: true},
	} {
		t.Run(what, func(t *testing.T) {
			simulate(t, []string{"a", "b"}, func(t *testing.T, w *world) {
				w.assign("a", "[0, Z]")
				w.fill("still", 1000)
				write, value := w.dial("writer").Put, strings.Repeat("v", c.bytes)
				if c.appends {
					for i := range c.keys {
						w.put(fmt.Sprint("hot", i), value)
					}
					write, value = w.dial("writer").Append, "+"
				}
				w.net.SetRule(withSlowLinks(linkRate, nil))

				var stop atomic.Bool
				var next atomic.Int64
				var callers sync.WaitGroup
				defer callers.Wait()
				defer stop.Store(true)
				// Left alone, the writers would give the move four times what the link carries.
				pause := time.Duration(c.writers*c.bytes) * time.Second / (4 * linkRate)
				for range c.writers {
					callers.Go(func() {
						for !stop.Load() && assert.NoError(t, write(t.Context(), fmt.Sprint("hot", int(next.Add(1))%c.keys), value)) {
							time.Sleep(pause)
						}
					})
				}
				reader := w.dial("reader")
				callers.Go(func() {
					for ; !stop.Load(); time.Sleep(20 * time.Millisecond) {
						began := time.Now()
						_, err := reader.Get(t.Context(), "still0000")
						assert.NoError(t, err)
						assert.Less(t, time.Since(began), time.Second/2, "the freeze")
					}
				})
				w.move("b", "[0, Z]")
				require.NoError(t, w.admin.Wait(w.within(5*time.Minute)))
				assert.Zero(t, w.journal.Count("a", "move-aborted"))
			})
		})
	}
}

func TestCallsThatWaitOnAFreezeHoldUpNoOtherRange(t *testing.T) {
	for what, c := range map[string]struct{ calls, bytes int }{
		"a few large ones": {8, 60_000},
		"many small ones":  {600, 2000},
	} {
		t.Run(what, func(t *testing.T) {
			simulate(t, []string{"a", "b"}, func(t *testing.T, w *world) {
				w.assign("a", "[0, Z]")
				w.put("zebra", "settled")
				commit := w.trap(request[*protocol.Commit], held)
				w.move("b", "[A, M]")
				commit.await()
				var waiting sync.WaitGroup
				defer waiting.Wait()
				for i := range c.calls {
					waiting.Go(func() {
						assert.NoError(t, w.admin.Put(t.Context(), fmt.Sprint("apple", i), strings.Repeat("v", c.bytes)))
					})
				}
				time.Sleep(300 * time.Millisecond)

				began := time.Now()
				w.requireValue("zebra", "settled")
				assert.Less(t, time.Since(began), 10*time.Millisecond)
				commit.release()
			})
		})
	}
}

// recordsSent moves every key to host, and returns the deduplication records that go along.
func (w *world) recordsSent(host string) (records, keys int) {
	w.net.SetRule(func(packet simnet.Packet) simnet.Fate {
		if request[*protocol.Chunk](packet) {
			for _, record := range packet.Request.(*protocol.Chunk).DedupRecords {
				records++
				keys += len(record.Keys)
			}
		}
		return simnet.Fate{}
	})
	w.assign(host, "[0, Z]")
	w.net.SetRule(nil)
	return records, keys
}

func TestDedupRecordsAgeWhileARangeGoesBackAndForth(t *testing.T) {
	simulate(t, []string{"a", "b"}, func(t *testing.T, w *world) {
		w.assign("a", "[0, Z]")
		time.Sleep(5 * time.Second)
		w.restart("b") // Now the two age their records at different moments.
		w.put("key", "value")
		for began := time.Now(); time.Since(began) < 10*time.Minute+20*time.Second; {
			for _, host := range []string{"b", "a"} {
				records, _ := w.recordsSent(host)
				if time.Since(began) < 9*time.Minute {
					require.Equal(t, 1, records)
				}
				time.Sleep(2 * time.Second)
			}
		}
		records, _ := w.recordsSent("b")
		assert.Zero(t, records)
	})
}

func manyKeys() []string {
	var keys []string
	for i := range 200 {
		keys = append(keys, fmt.Sprintf("%c%d", 'a'+i%26, i))
	}
	return keys
}

func TestAClosedClientLeavesOnlySmallRecords(t *testing.T) {
	simulate(t, []string{"a", "b", "c"}, func(t *testing.T, w *world) {
		w.assign("a", "[0, M]")
		w.assign("b", "[N, Z]")
		const clients = 20
		for range clients {
			kv := w.dial("visitor")
			require.NoError(t, kv.MultiPut(t.Context(), manyKeys(), manyKeys()))
			require.NoError(t, kv.Put(t.Context(), "apple", "replaces the record at only one server"))
			require.NoError(t, kv.Close())
		}
		_, keys := w.recordsSent("c")
		assert.LessOrEqual(t, keys, 2*clients)
	})
}

func TestALargeRecordIsCutDownAndStillStopsALateCopy(t *testing.T) {
	simulate(t, []string{"a", "b"}, func(t *testing.T, w *world) {
		w.assign("a", "[0, Z]")
		firstCopy := w.trap(request[*protocol.Write], late)
		kv := w.dial("visitor")
		require.NoError(t, kv.MultiPut(t.Context(), manyKeys(), manyKeys()))
		w.put("a0", "later")

		time.Sleep(2*time.Minute + 10*time.Second)
		firstCopy.release()
		w.requireValue("a0", "later")
		_, keys := w.recordsSent("b")
		assert.Equal(t, 1, keys)

		require.NoError(t, kv.Put(t.Context(), "a0", "the caller's next write"))
		w.requireValue("a0", "the caller's next write")
	})
}

func TestACallSaysThatItWasCancelledOrItsClientClosed(t *testing.T) {
	simulate(t, []string{"a"}, func(t *testing.T, w *world) {
		w.assign("a", "[0, Z]")
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		kv, simple := w.dial("caller"), w.dialServer("a")
		failures := func(ctx context.Context) []error {
			_, queryErr := kv.Query(ctx)
			_, getErr := kv.Get(ctx, "key")
			return []error{queryErr, getErr, kv.Put(ctx, "key", ""), kv.Join(ctx, "b:1"), simple.Put(ctx, "key", "")}
		}
		for _, err := range failures(cancelled) {
			assert.ErrorContains(t, err, "was cancelled")
			assert.ErrorIs(t, err, context.Canceled)
			assert.ErrorIs(t, err, client.ErrUnavailable)
		}
		kv.Close()
		simple.Close()
		for _, err := range failures(t.Context()) {
			assert.EqualError(t, err, "the client is closed")
		}
	})
}
