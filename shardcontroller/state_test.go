package shardcontroller

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/common"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// A fixture drives a state by commands, as the log does.
type fixture struct {
	*state
	t testing.TB
}

func newFixture(t testing.TB, servers ...protocol.Sender) fixture {
	f := fixture{newState(wiring{}), t}
	f.do(&protocol.StartTerm{LeaderTerm: 1})
	for _, sender := range servers {
		f.do(&protocol.Register{Sender: sender})
	}
	return f
}

func process(name string, id uint64) protocol.Sender {
	return protocol.Sender{Group: protocol.Group{Name: name, ID: id, Members: []string{name}}}
}

var bear, tiger, zebra = process("bear", 1), process("tiger", 2), process("zebra", 3)

// do applies a command that must succeed, and returns the config's number.
func (f fixture) do(command protocol.Message) uint64 {
	f.t.Helper()
	changed, err := protocol.Expect[*protocol.Changed](f.Apply(command))
	require.NoError(f.t, err)
	return changed.Number
}

func (f fixture) refuse(command protocol.Message, reason string) {
	f.t.Helper()
	before := f.version()
	_, err := f.Apply(command)
	require.ErrorContains(f.t, err, reason)
	require.Equal(f.t, before, f.version())
}

func (f fixture) moveOf(text string, to protocol.Sender) *protocol.Move {
	spans, err := keyspace.Parse(text)
	require.NoError(f.t, err)
	return &protocol.Move{Server: to.Group.Name, Spans: spans}
}

func (f fixture) holderOf(key string) string {
	h, _ := f.holdings.At(key)
	return h.holder
}

// newMove returns a cluster in which bear holds everything, and has begun to
// hand [A, G] to tiger.
func newMove(t *testing.T) (f fixture, id uint64) {
	f = newFixture(t, bear, tiger, zebra)
	f.do(f.moveOf("[0, Z]", bear))
	f.do(&protocol.Grant{Group: bear.Group})
	f.do(f.moveOf("[A, G]", tiger))
	return f, f.do(&protocol.Begin{Sender: bear, To: "tiger"})
}

func TestCommitBeatsALaterAbort(t *testing.T) {
	f, id := newMove(t)
	f.refuse(&protocol.Commit{Sender: tiger, Move: id}, "closed")
	f.do(&protocol.Commit{Sender: bear, Move: id})
	f.refuse(&protocol.Abort{Sender: bear, Move: id}, "closed")
	assert.Equal(t, []protocol.Holding{{Span: keyspace.Span{Start: "A", End: "H"}, Epoch: id}}, f.assignment("tiger", id).Holdings)
}

func TestAbortBeatsALaterCommit(t *testing.T) {
	f, id := newMove(t)
	f.refuse(&protocol.Begin{Sender: bear, To: "tiger"}, "still open")
	f.do(&protocol.Abort{Sender: bear, Move: id})
	f.refuse(&protocol.Commit{Sender: bear, Move: id}, "closed")

	// Nor does the old Commit count for the next attempt.
	assert.Greater(t, f.do(&protocol.Begin{Sender: bear, To: "tiger"}), id)
	f.refuse(&protocol.Commit{Sender: bear, Move: id}, "closed")
	assert.Equal(t, "bear", f.holderOf("apple"))
}

func TestAMoveClosesWithTheChangeThatSpoilsIt(t *testing.T) {
	for name, change := range map[string]protocol.Message{
		"the receiver leaves":      &protocol.Leave{Server: "tiger"},
		"the receiver quits":       &protocol.Quit{Sender: tiger},
		"the receiver restarts":    &protocol.Register{Sender: process("tiger", 9), AsOf: 100},
		"the sender restarts":      &protocol.Register{Sender: process("bear", 9), AsOf: 100},
		"a part goes to another":   &protocol.Move{Server: "zebra", Spans: []keyspace.Span{{Start: "CAT", End: "CAU"}}},
		"the keyspace is balanced": &protocol.Balance{},
	} {
		t.Run(name, func(t *testing.T) {
			f, id := newMove(t)
			f.do(change)
			f.refuse(&protocol.Commit{Sender: bear, Move: id}, "closed")
			assert.Equal(t, "bear", f.holderOf("apple"))
		})
	}
}

func TestAMoveSurvivesChangesThatDoNotConcernIt(t *testing.T) {
	f, id := newMove(t)
	f.do(f.moveOf("[C, K]", tiger))
	f.do(&protocol.Leave{Server: "zebra"})
	f.do(&protocol.Leave{Server: "bear"})
	f.do(&protocol.Commit{Sender: bear, Move: id})
	assert.Equal(t, "tiger", f.holderOf("grape"))
	assert.Equal(t, "bear", f.holderOf("hazel"), "it was no part of the move")
}

func TestADeadProcessCannotUnseatItsSuccessor(t *testing.T) {
	f := newFixture(t, bear)
	seen := f.version().Number
	f.do(&protocol.Register{Sender: process("bear", 9), AsOf: seen})
	f.refuse(&protocol.Register{Sender: bear, AsOf: seen}, "another process")
	f.refuse(&protocol.Quit{Sender: bear}, "not a member")
	f.do(&protocol.Leave{Server: "bear", ID: bear.Group.ID})
	assert.Equal(t, []protocol.Group{process("bear", 9).Group}, f.query().Groups)
}

func TestARepeatedRequestGetsItsFirstAnswer(t *testing.T) {
	f := newFixture(t, bear)
	join := &protocol.Join{RequestID: protocol.RequestID{Caller: 1, Seq: 1}, Server: "tiger"}
	refused := &protocol.Join{RequestID: protocol.RequestID{Caller: 2, Seq: 1}, Server: "tiger"}
	joined := f.do(join)
	f.refuse(refused, "already a member")
	f.do(&protocol.Leave{Server: "tiger"})

	assert.Equal(t, joined, f.do(join))
	f.refuse(refused, "already a member")
	assert.Equal(t, []protocol.Group{bear.Group}, f.query().Groups)
}

func TestADelayedCommandCannotUndoALaterOne(t *testing.T) {
	f := newFixture(t, bear, tiger)
	first, second := f.moveOf("[A, G]", bear), f.moveOf("[A, G]", tiger)
	first.RequestID, second.RequestID = protocol.RequestID{Caller: 1, Seq: 1}, protocol.RequestID{Caller: 1, Seq: 2}
	f.do(second)
	f.refuse(first, "later request")
}

func TestARequestThatWasToldToAskAgainMay(t *testing.T) {
	f := newFixture(t, bear)
	successor := &protocol.Register{Sender: process("bear", 9), RequestID: protocol.RequestID{Caller: 1, Seq: 1}}
	f.refuse(successor, "another process")
	successor.AsOf = f.version().Number
	assert.Equal(t, successor.AsOf+1, f.do(successor))
}

func TestTheLimitOnServers(t *testing.T) {
	f := newFixture(t)
	for i := range common.MaxServers {
		f.do(&protocol.Join{Server: fmt.Sprint("server:", i)})
	}
	f.refuse(&protocol.Join{Server: "bear"}, "limit")
	f.refuse(&protocol.Register{Sender: bear}, "limit")
	f.do(&protocol.Leave{Server: "server:0"})
	f.do(&protocol.Register{Sender: bear})
}

func TestTheLimitOnShards(t *testing.T) {
	f := newFixture(t, bear)
	// Moving this many would take seconds under the race detector.
	spans := evenSpans(common.MaxShards - 1)
	for _, span := range spans {
		f.owners.Set(span, "bear")
	}
	f.refuse(f.moveOf("[MMMMM, MMMMM]", bear), "limit") // It cuts one into three.
	f.do(f.moveOf("[ZZZZY, Z]", bear))
	f.refuse(f.moveOf("[ZZZZZ, Z]", bear), "limit")
	f.do(&protocol.Move{Server: "bear", Spans: spans[:1]})
}

func TestTheLimitOnLongBounds(t *testing.T) {
	move := &protocol.Move{Server: "bear"}
	padding := strings.Repeat("X", common.MaxKeyBytes-6)
	for i := range maxBoundBytes/(2*common.MaxKeyBytes) + 1 {
		prefix := fmt.Sprintf("%05d%s", i, padding)
		move.Spans = append(move.Spans, keyspace.Span{Start: prefix + "A", End: prefix + "B"})
	}
	newFixture(t, bear).refuse(move, "limit")
}

func evenSpans(count int) []keyspace.Span {
	spans := make([]keyspace.Span, count)
	for i, shard := range common.SplitInto(count) {
		spans[i].Start, spans[i].End = shard.Bounds()
	}
	return spans
}
