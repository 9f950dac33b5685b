package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
	"shardkv/internal/sim/trace"
)

// landmarks are keys that exist throughout a storm, in order. Some lie on the
// bounds at which the nemesis cuts. Each is its own value.
var landmarks = []string{"!", "7", "8", "APPLE", "B", "b", "g", "kiwis", "L", "q", "USER:2", "user:2", "user:5", "user:9", "v", "~"}

// landmarkCaller records its calls, so that a lost landmark is explained like any other key.
func (w *world) landmarkCaller() trace.Caller {
	const afterTheStormsCallers = 6
	return trace.Caller{Journal: w.journal, Client: w.admin, Host: "admin", ID: afterTheStormsCallers}
}

// checkScan scans in small pages with pauses between, and goes on from its cursor after an error.
func (w *world) checkScan(c *client.ShardKvClient, random *rand.Rand) {
	request := client.PageRequest{Range: client.Range{Prefix: pick(random, []string{"", "", "user:"})}, Limit: 1 + random.IntN(8)}
	var seen []string
	for {
		page, err := c.ScanPage(w.within(pick(random, []time.Duration{30 * time.Millisecond, 20 * time.Second})), request)
		for _, entry := range page.Entries {
			if seen = append(seen, entry.Key); slices.Contains(landmarks, entry.Key) {
				w.expect(entry.Value == entry.Key, "a scan gave %q the value %q", entry.Key, entry.Value)
			}
		}
		if err == nil && page.Next == "" || err != nil && !assert.ErrorIs(w.t, err, client.ErrUnavailable) {
			break
		}
		request.Cursor = page.Next
		time.Sleep(upTo(random, 200*time.Millisecond))
	}
	placement := keyspace.ByRange
	if w.virtualNodes > 0 {
		placement = keyspace.ByHash
	}
	for i := 1; i < len(seen); i++ {
		w.expect(keyspace.Less(placement.Place(seen[i-1]), placement.Place(seen[i])), "a scan repeats a key, or is out of order: %q", seen)
	}
	for _, key := range landmarks {
		w.expect(strings.HasPrefix(key, request.Prefix) == slices.Contains(seen, key), "the scan of %q is wrong about %q: %q", request.Prefix, key, seen)
	}
	w.journal.Note("callers", "scan-complete", fmt.Sprintf("%q", seen))
}

func scanned(ctx context.Context, t *testing.T, c *client.ShardKvClient, r client.Range) (keys []string) {
	for entry, err := range c.Scan(ctx, r) {
		require.NoError(t, err)
		keys = append(keys, entry.Key)
	}
	return keys
}

func TestScanWhileRangesMove(t *testing.T) {
	simulate(t, three, func(t *testing.T, w *world) {
		w.assign("a", "[0, Z]")
		want, got := w.fill("key", 300), []string(nil)
		request := client.PageRequest{Limit: 7}
		for turn := 0; turn == 0 || request.Cursor != ""; turn++ {
			page, err := w.dial("reader").ScanPage(t.Context(), request) // The cursor is all that carries over.
			require.NoError(t, err)
			for _, entry := range page.Entries {
				got = append(got, entry.Key)
			}
			request.Cursor = page.Next
			w.move(three[turn%3], fmt.Sprintf("[key%04d, key%04d]", max(0, len(got)-3), len(got)+turn%11))
			time.Sleep(time.Duration(turn) * 13 * time.Millisecond)
		}
		assert.Equal(t, slices.Sorted(maps.Keys(want)), got)
	})
}

func TestScanSeesNeitherStagedKeysNorAFrozenCopy(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[0, M]")
		w.assign("b", "[N, Z]")
		all := []string{"apple", "kiwi", "pear"}
		require.NoError(t, w.admin.MultiPut(t.Context(), all, all))
		reader := w.dial("reader")
		commit := w.trap(request[*protocol.Commit], held)
		w.move("b", "[K, K]")
		commit.await()

		page, err := reader.ScanPage(w.within(500*time.Millisecond), client.PageRequest{})
		require.ErrorIs(t, err, client.ErrUnavailable)
		assert.Equal(t, []client.Entry{{Key: "apple", Value: "apple"}}, page.Entries)
		commit.release()
		assert.Equal(t, all, scanned(t.Context(), t, reader, client.Range{}))
	})
}

func TestScanByAnOldConfigFindsARangeGrantedSince(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, B]")
		reader := w.dial("reader")
		w.assign("b", "[P, Q]")
		w.put("pear", "green")
		assert.Equal(t, []string{"pear"}, scanned(t.Context(), t, reader, client.Range{}))
	})
}

func TestScanVisitsOnlyTheServersThatItNeeds(t *testing.T) {
	simulate(t, three, func(t *testing.T, w *world) {
		require.NoError(t, w.admin.Balance(t.Context()))
		all := []string{"apple", "Kiwi", "kiwi", "kiwis", "lime", "pear"}
		require.NoError(t, w.admin.MultiPut(t.Context(), all, all))
		w.wait()
		reader := w.dial("reader")
		w.net.SetRule(func(packet simnet.Packet) simnet.Fate {
			assert.False(t, request[*protocol.Scan](packet) && packet.To != "b", "it asked %s", packet.To)
			return simnet.Fate{}
		})
		assert.Equal(t, []string{"kiwi", "kiwis"}, scanned(t.Context(), t, reader, client.Range{Prefix: "ki"}))
		assert.Equal(t, []string{"Kiwi", "kiwi", "kiwis"}, scanned(t.Context(), t, reader, client.Range{From: "c", To: "lime"}))

		w.net.SetRule(nil)
		w.kill("c")
		var last error
		for _, last = range reader.Scan(t.Context(), client.Range{}) {
		}
		assert.True(t, errors.Is(last, client.ErrUnavailable), "a scan that misses a server must not pass for whole: %v", last)
	})
}
