package rpc

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"shardkv/internal/protocol"
)

func newTrio() *subscription {
	return &subscription{members: []string{"a", "b", "c"}, events: map[string]protocol.Event{}, lost: map[string]bool{}}
}

func leading(term uint64) protocol.Event { return protocol.Event{Term: term, Role: protocol.Leader} }
func following(term uint64) protocol.Event {
	return protocol.Event{Term: term, Role: protocol.Follower}
}

func TestClaimFromAnOlderTermIsIgnored(t *testing.T) {
	s := newTrio()
	s.observe("b", leading(3))
	s.observe("a", leading(2))
	assert.Equal(t, "b", s.leader)

	s.observe("b", protocol.Event{})
	assert.Empty(t, s.leader, "the old claim does not revive when the new leader goes")
}

func TestLeaderIsNotTrustedOnceItsConnectionDrops(t *testing.T) {
	s := newTrio()
	s.observe("a", leading(2))
	s.observe("b", following(2))
	s.observe("c", following(2))
	assert.Equal(t, "a", s.next("", nil))

	s.observe("a", protocol.Event{})
	assert.Equal(t, "b", s.next("", nil), "polling starts with a member that can be heard")
	assert.Equal(t, "a", s.next("a", []string{"b"}), "and follows the hint in its refusal")
	assert.Empty(t, s.next("a", []string{"a", "b", "c"}))
}

func TestNewLeaderEndsTheWaitForASilentOne(t *testing.T) {
	s := newTrio()
	assert.Empty(t, s.observe("a", leading(2)), "members that are still connecting are left alone")
	s.observe("b", following(3))
	assert.Equal(t, []string{"a"}, s.observe("c", leading(3)))
}

func TestPollingWaitsOnlyWhileEveryMemberCanBeHeard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTrio()
		waited := func() time.Duration {
			began := time.Now()
			s.awaitElection(context.Background())
			return time.Since(began)
		}
		for _, member := range s.members {
			s.observe(member, following(2))
		}
		time.AfterFunc(time.Millisecond, func() { s.observe("c", leading(3)) })
		assert.Equal(t, time.Millisecond, waited())

		s.observe("c", protocol.Event{})
		assert.Zero(t, waited())
	})
}

func TestGroupThatComesBackAtALowerTermIsTrusted(t *testing.T) {
	s := newTrio()
	s.observe("a", leading(7))
	s.observe("a", protocol.Event{})
	s.observe("b", leading(2))
	assert.Equal(t, "b", s.leader)
}
