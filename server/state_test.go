package server

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"shardkv/common"
	"shardkv/internal/protocol"
	"shardkv/internal/store"
)

func TestRangesIgnoreCaseAndStorageDoesNot(t *testing.T) {
	f := newFixture(t, early, late)
	f.do(put("apple", "1", "Apple", "2", "m\xff", "3", "N", "4", "n", "5"))
	assert.Equal(t, []string{"1", "2", missing}, f.see("apple", "Apple", "APPLE"))

	f.do(config(2, granted(late)))
	assert.Equal(t, 2, f.collectAll())
	assert.Equal(t, []string{notHeld, "4", "5"}, f.see("m\xff", "N", "n"))
	f.do(config(3))
	assert.Zero(t, f.collectAll())
}

func TestABatchWithOneForeignKeyChangesNothing(t *testing.T) {
	f := newFixture(t, early)
	f.reject(put("apple", "1", "zebra", "2"), protocol.NotHeld)
	assert.Equal(t, []string{missing}, f.see("apple"))
}

func TestMultiPutAndMultiGetAreAtomic(t *testing.T) {
	f, keys := newFixture(t, early, late), []string{"a", "m", "n", "z"}
	var callers errgroup.Group
	for caller := range 8 {
		callers.Go(func() error {
			for round := range 200 {
				w := put()
				w.Keys, w.Values = keys, slices.Repeat([]string{fmt.Sprint(caller, round)}, len(keys))
				if _, err := f.Apply(w); err != nil {
					return err
				}
				reply, err := protocol.Expect[*protocol.Results](f.read(&protocol.Read{Keys: keys}))
				if err != nil {
					return err
				}
				if distinct := slices.Compact(reply.Results); len(distinct) > 1 {
					return fmt.Errorf("one read saw several writes: %v", distinct)
				}
			}
			return nil
		})
	}
	require.NoError(t, callers.Wait())
}

func TestConcurrentAppendsEachApplyOnce(t *testing.T) {
	const letters, rounds = "abcd", 200
	f := newFixture(t, early)
	var callers errgroup.Group
	for range rounds {
		for _, letter := range letters {
			w := newWrite(protocol.Append, "log", string(letter))
			for range 2 { // A retry races its original.
				callers.Go(func() error { _, err := f.Apply(w); return err })
			}
		}
	}
	require.NoError(t, callers.Wait())
	for _, letter := range letters {
		assert.Equal(t, rounds, strings.Count(f.see("log")[0], string(letter)))
	}
}

func TestAppendStopsAtTheLargestValue(t *testing.T) {
	f := newFixture(t, early)
	f.do(put("a", strings.Repeat("x", common.MaxValueBytes-1)))
	tooMuch := newWrite(protocol.Append, "a", "yy")
	assert.Equal(t, protocol.TooLarge, f.results(tooMuch).Results[0].Obstacle)
	assert.Equal(t, protocol.NoObstacle, f.results(newWrite(protocol.Append, "a", "y")).Results[0].Obstacle)
	assert.Equal(t, common.MaxValueBytes, len(f.see("a")[0]))

	// Its caller was told that it failed, so a late copy must fail too.
	f.do(put("a", "small"), tooMuch)
	assert.Equal(t, []string{"small"}, f.see("a"))
}

func TestAReadPastTheBatchLimitIsRefused(t *testing.T) {
	f := newFixture(t, early)
	f.do(put("a", strings.Repeat("x", common.MaxBatchBytes/64-1)))
	_, err := f.read(&protocol.Read{Keys: slices.Repeat([]string{"a"}, 64)})
	assert.True(t, protocol.Refused(err, protocol.UseBulkLane), "%v", err)
	_, err = f.read(&protocol.Read{Keys: slices.Repeat([]string{"a"}, 64), Bulk: true})
	require.NoError(t, err)
	_, err = f.read(&protocol.Read{Keys: slices.Repeat([]string{"a"}, 65)})
	assert.ErrorIs(t, err, common.ErrInvalid)
}

// A failingStore commits nothing.
type failingStore struct{ store.Store }

type failingBatch struct{ store.Batch }

var errDiskGone = errors.New("the disk is gone")

func (s failingStore) NewBatch() store.Batch { return failingBatch{s.Store.NewBatch()} }
func (failingBatch) Commit() error           { return errDiskGone }

func TestNothingIsServedAfterTheStoreHasFailed(t *testing.T) {
	f := newFixture(t, early)
	working := f.state.store
	f.state.store = failingStore{working}
	w := put("a", "1")
	_, err := f.Apply(w)
	require.ErrorIs(t, err, errDiskGone)

	// The write left a deduplication record, which must not pass for a success.
	f.state.store = working
	_, err = f.Apply(w)
	assert.ErrorIs(t, err, errDiskGone)
	_, err = f.read(&protocol.Read{Keys: []string{"a"}})
	assert.ErrorIs(t, err, errDiskGone)
}
