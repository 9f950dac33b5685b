package server

import (
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/internal/ext"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// A fixture drives a machine by commands, as the log does.
type fixture struct {
	*machine
	t *testing.T
}

var (
	us, peer = protocol.Group{Name: "us", ID: 1}, protocol.Group{Name: "peer", ID: 2}

	// early is the half of the keyspace that moves, and late the half that stays.
	early, late = keyspace.Span{End: "N"}, keyspace.Span{Start: "N"}
)

// newFixture returns a server that was granted the spans in configuration 1.
func newFixture(t *testing.T, spans ...keyspace.Span) fixture {
	return newExtendedFixture(t, nil, spans...)
}

func newExtendedFixture(t *testing.T, extensions []ext.Extension, spans ...keyspace.Span) fixture {
	f := fixture{newMachine(defaultWorkers, extensions), t}
	f.do(&protocol.Identify{ID: us.ID})
	var holdings []protocol.Holding
	for _, span := range spans {
		holdings = append(holdings, granted(span))
	}
	f.do(config(1, holdings...))
	return f
}

func granted(span keyspace.Span) protocol.Holding {
	return protocol.Holding{Span: span, Epoch: 1, Granted: true}
}

func broughtBy(move uint64) protocol.Holding { return protocol.Holding{Span: early, Epoch: move} }

func config(number uint64, holdings ...protocol.Holding) *protocol.Assignment {
	return &protocol.Assignment{Version: protocol.Version{Number: number}, Joined: true, Holdings: holdings}
}

// sending returns the configuration that opens a move of early to the peer.
func sending(id uint64) *protocol.Assignment {
	assignment := config(id, granted(early), granted(late))
	assignment.Moves = []protocol.OpenMove{{ID: id, From: us, To: peer, Spans: []keyspace.Span{early}}}
	return assignment
}

// receiving returns the configuration that opens a move of early from the peer.
func receiving(id uint64) *protocol.Assignment {
	assignment := config(id, granted(late))
	assignment.Moves = []protocol.OpenMove{{ID: id, From: peer, To: us, Spans: []keyspace.Span{early}}}
	return assignment
}

// numbered makes the chunks a whole move: addressed, tallied, and the last one marked.
func numbered(move uint64, chunks ...*protocol.Chunk) []*protocol.Chunk {
	var tally protocol.Tally
	for i, chunk := range chunks {
		chunk.Receiver, chunk.Move, chunk.Last = us.ID, move, i == len(chunks)-1
		tally = tally.Add(chunk)
		chunk.Tally = tally
	}
	return chunks
}

func chunkOf(key, value string) *protocol.Chunk {
	return &protocol.Chunk{Rows: []protocol.Row{{Key: key, Value: value}}}
}

// receive takes early over from the peer, in a move of one chunk.
func (f fixture) receive(move uint64, chunk *protocol.Chunk) {
	f.t.Helper()
	f.do(receiving(move))
	f.collectAll()
	f.do(numbered(move, chunk)[0], config(move+1, broughtBy(move), granted(late)))
}

func (f fixture) do(commands ...protocol.Message) {
	f.t.Helper()
	for _, command := range commands {
		_, err := f.Apply(command)
		require.NoError(f.t, err, "%T", command)
	}
}

func (f fixture) reject(command protocol.Message, code protocol.Code) {
	f.t.Helper()
	_, err := f.Apply(command)
	require.True(f.t, protocol.Refused(err, code), "%T got %v, not refusal %d", command, err, code)
}

// newWrite returns the first write of a new caller.
func newWrite(op protocol.Op, keysAndValues ...string) *protocol.Write {
	w := &protocol.Write{RequestID: protocol.RequestID{Caller: protocol.NewID(), Seq: 1}, Op: op}
	for i := 0; i < len(keysAndValues); i += 2 {
		w.Keys, w.Values = append(w.Keys, keysAndValues[i]), append(w.Values, keysAndValues[i+1])
	}
	return w
}

func put(keysAndValues ...string) *protocol.Write { return newWrite(protocol.Put, keysAndValues...) }

// after makes w the next write of the caller that made earlier.
func after(earlier, w *protocol.Write) *protocol.Write {
	w.RequestID = protocol.RequestID{Caller: earlier.RequestID.Caller, Seq: earlier.RequestID.Seq + 1}
	return w
}

func (f fixture) results(w *protocol.Write) *protocol.Results {
	f.t.Helper()
	results, err := protocol.Expect[*protocol.Results](f.Apply(w))
	require.NoError(f.t, err)
	return results
}

// What see returns in place of a value.
const missing, notHeld, isFrozen = "(missing)", "(not held)", "(frozen)"

// see returns what a reader of each key is told.
func (f fixture) see(keys ...string) (seen []string) {
	f.t.Helper()
	for _, key := range keys {
		reply, err := protocol.Expect[*protocol.Results](f.read(&protocol.Read{Keys: []string{key}, Bulk: true}))
		switch {
		case protocol.Refused(err, protocol.NotHeld):
			seen = append(seen, notHeld)
		case protocol.Refused(err, protocol.Frozen):
			seen = append(seen, isFrozen)
		case err != nil:
			require.NoError(f.t, err)
		case !reply.Results[0].Found:
			seen = append(seen, missing)
		default:
			seen = append(seen, reply.Results[0].Value)
		}
	}
	return seen
}

// collectAll collects all garbage, and returns how many rows are left in the store.
func (f fixture) collectAll() int {
	for steps := 0; f.hasOrphans(); steps++ {
		require.Less(f.t, steps, 100, "the collection does not end")
		f.do(&protocol.CollectGarbage{})
	}
	return f.state.store.Stats().Rows
}

func (f fixture) reported() (poll protocol.Poll) {
	f.state.report(&poll)
	return poll
}
