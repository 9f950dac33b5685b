package server

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"shardkv/internal/protocol"
)

func bundleOf(puts ...protocol.Message) protocol.Message { return protocol.Bundle(puts) }

func TestABundledPutIsAppliedOnceUnderItsOwnTicket(t *testing.T) {
	f := newFixture(t, early)
	first, second := put("a", "1"), put("b", "2")
	f.do(bundleOf(first, second), put("a", "newer"))
	item, _ := f.store.get("b")
	assert.Equal(t, second.Ticket.Tag(), item.Tag)

	assert.Equal(t, protocol.OwnReceipt, f.results(first).Replay)
	f.do(bundleOf(first, put("c", "3")))
	assert.Equal(t, []string{"newer", "2", "3"}, f.see("a", "b", "c"))
}

func TestAStrayPutDoesNotHoldUpItsBundle(t *testing.T) {
	f := newFixture(t, early)
	stray := put("a", "stray")
	f.do(after(stray, put("a", "later")), bundleOf(stray, put("b", "2")))
	assert.Equal(t, []string{"later", "2"}, f.see("a", "b"))
}

func TestARefusedBundleChangesNothing(t *testing.T) {
	f := newFixture(t, early)
	ours := put("a", "1")
	f.reject(bundleOf(ours, put("z", "2")), protocol.NotHeld)
	assert.Equal(t, []string{missing}, f.see("a"))
	assert.Equal(t, protocol.FirstTime, f.results(ours).Replay)
}
