package upgrade

import (
	"context"
	"iter"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/protocol"
	"shardkv/internal/replica"
)

// A tape is a state machine that keeps the commands that it is given.
type tape struct{ commands []protocol.Message }

func (m *tape) Apply(command protocol.Message) (protocol.Message, error) {
	m.commands = append(m.commands, command)
	return &protocol.Done{}, nil
}

func (m *tape) Snapshot() (iter.Seq2[protocol.Message, error], func()) {
	return recordsOf(m.commands...), func() {}
}

func (m *tape) Restore(records iter.Seq2[protocol.Message, error]) error {
	var restored []protocol.Message
	for record, err := range records {
		if err != nil {
			return err
		}
		restored = append(restored, record)
	}
	m.commands = restored
	return nil
}

func recordsOf(messages ...protocol.Message) iter.Seq2[protocol.Message, error] {
	return func(yield func(protocol.Message, error) bool) {
		for _, message := range messages {
			if !yield(message, nil) {
				return
			}
		}
	}
}

const address = "127.0.0.1:7001"

func open(t *testing.T, k *Keeper) (replica.Log, *tape) {
	m := &tape{}
	log, err := k.Wrap(nil)(replica.Member{Address: address, Machine: m, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	return log, m
}

func TestOnlyANewClusterStartsAtTheNewestVersion(t *testing.T) {
	for name, c := range map[string]struct {
		keeper   *Keeper
		existing bool
		want     uint64
	}{
		"a new controller":          {ForController(), false, protocol.NewestVersion},
		"a new lone server":         {ForServer(false), false, protocol.NewestVersion},
		"a new server of a cluster": {ForServer(true), false, protocol.Version1},
		"an existing controller":    {ForController(), true, protocol.Version1},
		"an existing lone server":   {ForServer(false), true, protocol.Version1},
	} {
		t.Run(name, func(t *testing.T) {
			open(t, c.keeper)
			if c.existing {
				require.NoError(t, c.keeper.member.Machine.Restore(recordsOf()))
			}
			assert.Equal(t, c.want, c.keeper.member.Version())
		})
	}
}

func TestANewerCommandIsLoggedOnlyAfterTheUpgrade(t *testing.T) {
	k := ForServer(true)
	log, m := open(t, k)
	newer := &protocol.Chunk{Rows: []protocol.Row{{Key: "a", Column: 1}}}
	_, err := log.Propose(t.Context(), newer)
	require.ErrorContains(t, err, "run upgrade")
	require.Empty(t, m.commands)

	require.NoError(t, k.Extension().Polled(t.Context(), &protocol.Assignment{ClusterVersion: protocol.Version2}))
	_, err = log.Propose(t.Context(), newer)
	require.NoError(t, err)
	assert.Equal(t, []protocol.Message{newer}, m.commands)
}

func TestASnapshotCarriesTheVersion(t *testing.T) {
	for version, records := range map[uint64]int{protocol.Version1: 1, protocol.Version2: 2} {
		from, to := ForServer(true), ForServer(true)
		log, original := open(t, from)
		_, restored := open(t, to)
		_, err := log.Propose(t.Context(), &protocol.Identify{ID: 1})
		require.NoError(t, err)
		require.NoError(t, from.raise(t.Context(), version))

		snapshot, release := from.member.Machine.Snapshot()
		raw := &tape{}
		require.NoError(t, raw.Restore(snapshot))
		require.NoError(t, to.member.Machine.Restore(snapshot))
		release()
		assert.Len(t, raw.commands, records)
		assert.Equal(t, original.commands, restored.commands)
		assert.Equal(t, version, to.member.Version())
	}
}

func TestAVersionFromTheFutureIsRefused(t *testing.T) {
	k := ForServer(true)
	open(t, k)
	future := &protocol.RaiseVersion{Version: protocol.NewestVersion + 1}
	_, err := k.member.Machine.Apply(future)
	assert.ErrorContains(t, err, "older release")
	assert.ErrorContains(t, k.member.Machine.Restore(recordsOf(future)), "older release")
	assert.ErrorContains(t, k.Extension().Polled(t.Context(), &protocol.Assignment{ClusterVersion: future.Version}), "older release")
	assert.EqualValues(t, protocol.Version1, k.member.Version())
}

func TestUpgradeNeedsEveryMemberToHaveBeenChecked(t *testing.T) {
	k, config := ForController(), &protocol.Config{Groups: []protocol.Group{{Name: "a"}}}
	open(t, k)
	require.NoError(t, k.member.Machine.Restore(recordsOf())) // A snapshot of version 1.
	handle := k.Serve(func(context.Context, protocol.Message) (protocol.Message, error) { return config, nil })
	upgrade := func(checked ...string) error {
		_, err := handle(t.Context(), &protocol.Upgrade{Version: protocol.Version2, Checked: checked})
		return err
	}
	assert.ErrorContains(t, upgrade(address), "a has never been heard from")
	config.Groups[0].Members = []string{"127.0.0.1:7002"}
	assert.ErrorContains(t, upgrade(address), "127.0.0.1:7002 has joined since")
	assert.EqualValues(t, protocol.Version1, k.member.Version())

	require.NoError(t, upgrade("127.0.0.1:7002", address))
	assert.EqualValues(t, protocol.Version2, k.member.Version())
	require.NoError(t, upgrade(), "a second upgrade is harmless")
}

func TestAServerThatIsPutBackAfterTheCheckHoldsTheUpgradeBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k, polls := ForController(), 0
		open(t, k)
		require.NoError(t, k.member.Machine.Restore(recordsOf()))
		handle := k.Serve(func(_ context.Context, request protocol.Message) (protocol.Message, error) {
			if _, isPoll := request.(*protocol.Poll); isPoll {
				polls++
			}
			return &protocol.Config{}, nil
		})
		olderPoll := &protocol.Poll{Sender: protocol.Sender{Group: protocol.Group{Name: "a"}}}
		upgrade := &protocol.Upgrade{Version: protocol.Version2, Checked: []string{address}}

		_, err := handle(t.Context(), olderPoll)
		require.NoError(t, err)
		_, err = handle(t.Context(), upgrade)
		require.ErrorContains(t, err, "a ran an older release")

		time.Sleep(2 * olderLifetime)
		_, err = handle(t.Context(), upgrade)
		require.NoError(t, err)
		_, err = handle(t.Context(), olderPoll)
		assert.ErrorContains(t, err, "older release")
		assert.Equal(t, 2, polls, "a refused server still counts as up")
	})
}
