package server

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"shardkv/internal/protocol"
)

func TestOnlyAConfigThatClosesTheMoveUnfreezes(t *testing.T) {
	stillOpen := sending(5)
	stillOpen.Version.Number = 6
	for name, c := range map[string]struct {
		assignment *protocol.Assignment
		want       string
	}{
		"older":               {config(4, granted(early), granted(late)), isFrozen},
		"the same again":      {sending(5), isFrozen},
		"newer and unchanged": {&protocol.Assignment{Version: protocol.Version{Number: 6}, Unchanged: true}, isFrozen},
		"newer, still open":   {stillOpen, isFrozen},
		"aborted":             {config(6, granted(early), granted(late)), "1"},
		"aborted, begun anew": {sending(7), "1"},
		"committed":           {config(6, granted(late)), notHeld},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, early, late)
			f.do(put("a", "1", "z", "2"), sending(5), &protocol.Freeze{Move: 5}, c.assignment)
			f.collectAll()
			assert.Equal(t, []string{c.want, "2"}, f.see("a", "z"))
		})
	}
}

func TestALateFreezeOfAClosedMoveIsRefused(t *testing.T) {
	f := newFixture(t, early, late)
	f.do(put("a", "1"), sending(2), sending(4))
	f.reject(&protocol.Freeze{Move: 2}, protocol.Invalid)
	assert.Equal(t, []string{"1"}, f.see("a"))
}

func TestASpanThatComesBackBeforeItIsDeletedHasNoOldKeys(t *testing.T) {
	for name, between := range map[string][]protocol.Message{
		"seeing it go":                 {config(3, granted(late))},
		"skipping the commit entirely": nil,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, early, late)
			f.do(put("a", "old", "b", "deleted at the peer"), sending(2), &protocol.Freeze{Move: 2})
			f.do(between...)
			f.do(receiving(4))
			chunk := numbered(4, chunkOf("a", "new"))[0]
			_, err := f.Apply(chunk)
			assert.ErrorContains(t, err, "still deleting")
			assert.Zero(t, f.collectAll())
			f.do(chunk)
			assert.Equal(t, []string{notHeld}, f.see("a"))
			assert.Equal(t, 1, f.collectAll())
			f.do(config(5, broughtBy(4), granted(late)))
			assert.Equal(t, []string{"new", missing}, f.see("a", "b"))
		})
	}
}

func TestStagedKeysSurviveConfigsThatKeepTheMoveOpen(t *testing.T) {
	f, later := newFixture(t, late), receiving(2)
	later.Version.Number = 3
	chunks := numbered(2, chunkOf("a", "1"), chunkOf("b", "2"))
	f.do(receiving(2), chunks[0], later)
	f.collectAll()
	f.do(chunks[1], config(4, broughtBy(2)))
	assert.Equal(t, []string{"1", "2"}, f.see("a", "b"))
}

func TestWhatAnAbortedMoveStagedIsNeverServed(t *testing.T) {
	staged := func(t *testing.T) fixture {
		f := newFixture(t, late)
		f.do(receiving(2), numbered(2, chunkOf("a", "stale"))[0])
		return f
	}
	t.Run("it is deleted", func(t *testing.T) {
		f := staged(t)
		f.do(config(3, granted(late)))
		assert.Zero(t, f.collectAll())
	})
	t.Run("a later move brings the span", func(t *testing.T) {
		f := staged(t)
		f.receive(4, chunkOf("b", "1"))
		assert.Equal(t, []string{missing, "1"}, f.see("a", "b"))
	})
	t.Run("the span is granted afresh", func(t *testing.T) {
		f := staged(t)
		f.do(config(4, protocol.Holding{Span: early, Epoch: 4, Granted: true}))
		assert.Equal(t, []string{missing}, f.see("a"))
		assert.Empty(t, f.reported().Lost)
	})
}

func TestAHoldingWithoutItsDataIsReportedUntilTheControllerHasHeard(t *testing.T) {
	f := newFixture(t, late)
	f.do(receiving(2), numbered(2, chunkOf("a", "1"), chunkOf("a", "2"))[0], config(3, broughtBy(2)))
	assert.Equal(t, []string{missing}, f.see("a"), "half a copy may be stale")
	f.do(put("b", "since"), config(4, broughtBy(2)))
	assert.Equal(t, []protocol.Holding{broughtBy(2)}, f.reported().Lost)

	f.do(config(5, protocol.Holding{Span: early, Epoch: 2, Granted: true}))
	assert.Empty(t, f.reported().Lost)
	assert.Equal(t, []string{"since"}, f.see("b"))
}

func TestGarbageCollectionTakesBoundedSteps(t *testing.T) {
	f := newFixture(t, early, late)
	for i := range 2 * garbageBatch {
		f.do(put(fmt.Sprint("a", i), ""))
	}
	f.do(put("z", "stays"), config(2, granted(late)), &protocol.CollectGarbage{})
	assert.Equal(t, protocol.Poll{Keys: garbageBatch + 1, Collecting: true}, f.reported())
	assert.Equal(t, 1, f.collectAll())
}

func TestAJoinedHoldingKeepsEachPartThatIsHereAndReportsTheRest(t *testing.T) {
	joined := protocol.Holding{Epoch: granted(late).Epoch}

	whole := newFixture(t, late)
	whole.do(put("z", "2"))
	whole.receive(5, chunkOf("a", "1"))
	whole.do(config(9, joined))
	assert.Equal(t, []string{"1", "2"}, whole.see("a", "z"))
	assert.Empty(t, whole.reported().Lost)

	oldCopy := newFixture(t, late)
	oldCopy.do(put("z", "2"), config(9, joined), config(10, joined))
	assert.Equal(t, []string{"2"}, oldCopy.see("z"))
	assert.Equal(t, []protocol.Holding{{Span: early, Epoch: joined.Epoch}}, oldCopy.reported().Lost)
}
