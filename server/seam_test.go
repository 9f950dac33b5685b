package server

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/ext"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// These tests add a column as an extension would, and change nothing in the core.

const noteColumn protocol.Column = 1

// notes keeps a second row for each key that is put, and removes it on an Append.
var notes = ext.Extension{Apply: func(next ext.Applier) ext.Applier {
	return func(tx ext.Tx, command protocol.Message) (protocol.Message, error) {
		reply, err := next(tx, command)
		if w, isWrite := command.(*protocol.Write); isWrite && err == nil {
			for _, key := range w.Keys {
				if w.Op == protocol.Put {
					tx.Put(note(key))
				} else {
					tx.Delete(note(key).ID())
				}
			}
		}
		return reply, err
	}
}}

func note(key string) protocol.Row {
	return protocol.Row{Key: key, Column: noteColumn, Value: "about " + key}
}

func (f fixture) notes() (found []protocol.Row) {
	for row, err := range f.state.store.Rows(keyspace.Span{}) {
		require.NoError(f.t, err)
		if row.Column == noteColumn {
			found = append(found, row)
		}
	}
	return found
}

// overWire returns message as its receiver decodes it.
func overWire(t *testing.T, message protocol.Message) protocol.Message {
	decoded, err := protocol.Decode(protocol.Encode(message))
	require.NoError(t, err)
	return decoded
}

func TestOtherColumnsMoveWithTheirKeys(t *testing.T) {
	sender, receiver := newExtendedFixture(t, []ext.Extension{notes}, early, late), newFixture(t, late)
	sender.do(put("a", "1", "b", "1", "z", "1"), sending(2))
	var sent []*protocol.Chunk
	chunks := &chunker{emit: func(chunk *protocol.Chunk, _ int) error {
		sent = append(sent, chunk)
		return nil
	}}
	transfer := &transfer{move: sending(2).Moves[0]}

	whole, err := sender.startCopy(2)
	require.NoError(t, err)
	require.NoError(t, transfer.addEveryRow(chunks, whole))
	require.NoError(t, chunks.flush())
	sender.do(newWrite(protocol.Append, "b", "2"), put("c", "3"), &protocol.Freeze{Move: 2})
	changed, err := sender.takeChanges(2)
	require.NoError(t, err)
	require.NoError(t, transfer.addChangedRows(chunks, changed))
	require.NoError(t, chunks.flush())

	receiver.do(receiving(2))
	for _, chunk := range numbered(2, sent...) {
		receiver.do(overWire(t, chunk))
	}
	receiver.do(config(3, broughtBy(2), granted(late)))
	assert.Equal(t, []string{"1", "12", "3"}, receiver.see("a", "b", "c"))
	assert.Equal(t, []protocol.Row{note("a"), note("c")}, receiver.notes())
	assert.Equal(t, protocol.Poll{Keys: 3}, receiver.reported())

	sender.do(config(3, granted(late)))
	sender.collectAll()
	assert.Equal(t, []protocol.Row{note("z")}, sender.notes())
}

func TestOtherColumnsAreInSnapshots(t *testing.T) {
	f, restored := newExtendedFixture(t, []ext.Extension{notes}, early), newFixture(t)
	f.do(put("a", "1"))
	records, release := f.Snapshot()
	defer release()
	f.do(put("b", "after the snapshot"))

	require.NoError(t, restored.Restore(func(yield func(protocol.Message, error) bool) {
		for record, err := range records {
			if !yield(overWire(t, record), err) {
				return
			}
		}
	}))
	assert.Equal(t, []string{"1", missing}, restored.see("a", "b"))
	assert.Equal(t, []protocol.Row{note("a")}, restored.notes())
}

func TestAnExtensionServesNothingOnceTheStoreHasFailed(t *testing.T) {
	s, err := Start(t.Context(), Options{Listen: "0"})
	require.NoError(t, err)
	defer s.Close()
	s.machine.mu.Lock()
	s.machine.broken = assert.AnError
	s.machine.mu.Unlock()

	_, err = host{s}.ServeView(t.Context(), 0, func(ext.State) (protocol.Message, error) { return &protocol.Done{}, nil })
	assert.ErrorIs(t, err, assert.AnError, "a scan could show half of a command")
}
