// Package replay gives today's state machines the commands that the release
// logged, and requires the replies and the state that the release arrived at.
// During an upgrade one Raft group has members of both versions, and any
// difference would make their copies drift apart unnoticed.
package replay

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/protocol"
	"shardkv/internal/replica"
	"shardkv/server"
	"shardkv/shardcontroller"
)

func TestTheControllerAppliesCommandsAsTheReleaseDid(t *testing.T) {
	for _, h := range readHistories(t, "controller") {
		_, err := shardcontroller.Start(shardcontroller.Options{Listen: "0", Log: replayer(t, h)})
		require.ErrorIs(t, err, errReplayed)
	}
}

// The members of a group need not agree on --capacity. So a cache must apply a
// plain server's log, and a plain server must apply a cache's evictions.
func TestAServerAppliesCommandsAsTheReleaseDid(t *testing.T) {
	for name, capacity := range map[string]int{"plain": 0, "cache": 3} {
		t.Run(name, func(t *testing.T) {
			for _, h := range readHistories(t, "server") {
				_, err := server.Start(t.Context(), server.Options{Listen: "0", Capacity: capacity, Log: replayer(t, h)})
				require.ErrorIs(t, err, errReplayed)
			}
		})
	}
}

func TestTheFixtureHasEveryLoggedKind(t *testing.T) {
	// These are the first bytes of the commands that the release's two Apply
	// methods accept. Package protocol lists their names.
	for role, logged := range map[string][]byte{
		"server":     {11, 20, 21, 22, 23, 24, 26, 62},
		"controller": {42, 43, 44, 45, 60, 63, 64, 65, 66, 80, 81, 82, 83, 84, 85, 94, 95, 96},
	} {
		accepted := map[byte]bool{}
		for _, h := range readHistories(t, role) {
			require.Equal(t, "snapshot", h.steps[len(h.steps)-1].action, "the history at line %d must end in a check", h.line)
			for _, s := range h.steps {
				if s.action != "apply" {
					continue
				}
				if _, refused := s.messages[1].(*protocol.Refusal); !refused {
					accepted[protocol.Encode(s.messages[0])[0]] = true
				}
			}
		}
		assert.Equal(t, logged, slices.Sorted(maps.Keys(accepted)), role)
	}
}

var errReplayed = errors.New("the history has been replayed")

// replayer returns an Opener that feeds a history to its member's machine, just
// as a durable log does at a restart. It then fails the start with errReplayed,
// so the member never proposes a command of its own.
func replayer(t *testing.T, h history) replica.Opener {
	return func(member replica.Member) (replica.Log, error) {
		for _, s := range h.steps {
			replayStep(t, member.Machine, s)
		}
		return nil, errReplayed
	}
}

func replayStep(t *testing.T, machine replica.Machine, s step) {
	switch s.action {
	case "apply":
		command, released := s.messages[0], s.messages[1]
		reply := protocol.Reply(machine.Apply(command))
		requireSame(t, s, released, reply)
	case "restore":
		err := machine.Restore(func(yield func(protocol.Message, error) bool) {
			for _, record := range s.messages {
				if !yield(record, nil) {
					return
				}
			}
		})
		require.NoError(t, err, "line %d of %s", s.line, fixture)
	case "snapshot":
		released, ours := normalize(s.messages), normalize(snapshot(t, machine))
		require.Len(t, ours, len(released), "line %d of %s", s.line, fixture)
		for i := range released {
			requireSame(t, s, released[i], ours[i])
		}
	default:
		require.FailNow(t, "unknown action", "line %d of %s", s.line, fixture)
	}
}

func snapshot(t *testing.T, machine replica.Machine) []protocol.Message {
	t.Helper()
	records, release := machine.Snapshot()
	defer release()
	var all []protocol.Message
	for record, err := range records {
		require.NoError(t, err)
		all = append(all, record)
	}
	return all
}

// normalize removes what two snapshots of one state may differ in: where the
// chunks are cut, and the order of the deduplication records.
func normalize(records []protocol.Message) []protocol.Message {
	var normal []protocol.Message
	whole := &protocol.Chunk{}
	for _, record := range records {
		if chunk, ok := record.(*protocol.Chunk); ok {
			whole.Rows = append(whole.Rows, chunk.Rows...)
			whole.DedupRecords = append(whole.DedupRecords, chunk.DedupRecords...)
		} else {
			normal = append(normal, record)
		}
	}
	slices.SortFunc(whole.DedupRecords, func(a, b protocol.DedupRecord) int {
		return cmp.Compare(a.RequestID.Caller, b.RequestID.Caller)
	})
	return append(normal, whole)
}

// requireSame compares encodings, in which a nil list and an empty list are equal.
func requireSame(t *testing.T, s step, released, ours protocol.Message) {
	if bytes.Equal(protocol.Encode(released), protocol.Encode(ours)) {
		return
	}
	assert.Equal(t, released, ours) // This prints the fields that differ.
	require.FailNow(t, "the release did otherwise", "line %d of %s: %s %T", s.line, fixture, s.action, s.messages[0])
}
