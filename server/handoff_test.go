package server

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/store"
)

func TestStagedKeysAreServedOnlyOnceTheMoveCommits(t *testing.T) {
	f := newFixture(t, late)
	chunks := numbered(2, chunkOf("a", "1"), chunkOf("b", "2"), &protocol.Chunk{Deleted: []protocol.RowID{{Key: "a"}}})
	f.do(receiving(2), chunks[0], chunks[1], chunks[2])
	assert.Equal(t, []string{notHeld}, f.see("b"))
	f.reject(put("b", "3"), protocol.NotHeld)
	assert.Zero(t, f.reported().Keys)

	f.do(config(3, broughtBy(2), granted(late)))
	assert.Equal(t, 1, f.collectAll())
	assert.Equal(t, []string{missing, "2"}, f.see("a", "b"))
	assert.Equal(t, protocol.Poll{Keys: 1}, f.reported())
}

func TestChunksAreStagedOnceAndInOrder(t *testing.T) {
	f := newFixture(t, late)
	chunks := numbered(2, chunkOf("a", "1"), chunkOf("a", "2"), chunkOf("b", "3"))
	f.reject(chunks[0], protocol.Busy) // The move is not open here yet.
	f.do(receiving(2))
	f.reject(chunks[1], protocol.Busy) // It has overtaken the first, and must come again.
	f.do(chunks[0], chunks[0])
	f.reject(chunks[2], protocol.Busy)
	f.do(chunks[1], chunks[0]) // A late copy is confirmed, and must not bring "1" back.
	f.do(chunks[2], chunks[2], chunks[0])

	surplus := chunkOf("a", "surplus")
	surplus.Receiver, surplus.Move, surplus.Tally = us.ID, 2, chunks[2].Tally.Add(surplus)
	f.reject(surplus, protocol.Invalid)

	f.do(config(3, broughtBy(2)), put("b", "newer"))
	f.reject(chunks[2], protocol.Busy)
	assert.Equal(t, []string{"2", "newer"}, f.see("a", "b"))
}

func TestABadChunkChangesNothing(t *testing.T) {
	spoiled := func(spoil func(*protocol.Chunk)) *protocol.Chunk {
		chunk := numbered(2, chunkOf("a", "bad"))[0]
		spoil(chunk)
		return chunk
	}
	for name, c := range map[string]struct {
		chunk *protocol.Chunk
		code  protocol.Code
	}{
		"corrupt value":           {spoiled(func(c *protocol.Chunk) { c.Rows[0].Value = "bed" }), protocol.Invalid},
		"corrupt last mark":       {spoiled(func(c *protocol.Chunk) { c.Last = false }), protocol.Invalid},
		"for another process":     {spoiled(func(c *protocol.Chunk) { c.Receiver = 9 }), protocol.Busy},
		"of another move":         {spoiled(func(c *protocol.Chunk) { c.Move = 1 }), protocol.Busy},
		"writes out of its span":  {numbered(2, &protocol.Chunk{Rows: []protocol.Row{{Key: "a"}, {Key: "n"}}})[0], protocol.Invalid},
		"deletes out of its span": {numbered(2, &protocol.Chunk{Deleted: []protocol.RowID{{Key: "n"}}})[0], protocol.Invalid},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, late)
			f.do(put("n", "ours"), receiving(2))
			f.reject(c.chunk, c.code)
			f.receive(2, chunkOf("b", "good"))
			assert.Equal(t, []string{missing, "good", "ours"}, f.see("a", "b", "n"))
		})
	}
}

func TestAFreezeRefusesReadsAndWritesOfItsSpansAlone(t *testing.T) {
	f := newFixture(t, early, late)
	f.reject(&protocol.Freeze{Move: 2}, protocol.Invalid) // The move is not open here yet.
	f.do(sending(2), put("a", "1", "z", "1"), &protocol.Freeze{Move: 2})
	f.reject(put("z", "2", "a", "2"), protocol.Frozen)
	assert.Equal(t, []string{isFrozen, "1"}, f.see("a", "z"))
}

func TestChangesDuringACopyAreNotedOnce(t *testing.T) {
	f := newFixture(t, early, late)
	f.do(put("a", "1", "b", "1"), sending(2))
	whole, err := f.startCopy(2)
	require.NoError(t, err)
	overwrite, remove := put("a", "2", "z", "2"), newWrite(protocol.Delete, "b", "")
	f.do(overwrite, remove, put("y", "2"))
	keys, err := store.CountKeys(whole.store, []keyspace.Span{early})
	require.NoError(t, err)
	assert.Equal(t, 2, keys, "the copy is of one instant")

	changed, err := f.takeChanges(2)
	require.NoError(t, err)
	assert.ElementsMatch(t, []protocol.RowID{{Key: "a"}, {Key: "b"}}, slices.Collect(maps.Keys(changed.changed)))
	assert.ElementsMatch(t, []uint64{overwrite.RequestID.Caller, remove.RequestID.Caller}, slices.Collect(maps.Keys(changed.dedup)))
	changed, err = f.takeChanges(2)
	require.NoError(t, err)
	assert.Empty(t, changed.changed)
}
