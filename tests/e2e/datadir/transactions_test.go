package datadir

import (
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/protocol"
)

// If this fails, the change would lose users' deadlines, or half of a transaction.
func TestStoredTransactionsAreStillRead(t *testing.T) {
	root := unpack(t, "testdata/transactions2.zip")
	synctest.Test(t, func(t *testing.T) { checkTransactions(t, root) })
}

func TestANewTransactionFixture(t *testing.T) { tryNewFixture(t, leaveTransactions, checkTransactions) }

// Simulated time always begins in the year 2000.
var storedDeadline = time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)

// leaveTransactions leaves a deadline, a pending transaction and a committed one in
// the snapshots, and another of each in the entries after them.
func leaveTransactions(t *testing.T, root string) {
	leave := func(s *simulation, where string, caller uint64) {
		require.NoError(t, s.client.PutUntil(t.Context(), "expiring-"+where, "kept", storedDeadline))
		s.lockBoth("pending-"+where, caller)
		s.call("a:1", s.lockBoth("committed-"+where, caller+1))
	}
	simulate(t, root, 1, func(s *simulation) {
		s.move("a:1", "[0, M]")
		s.move("b:1", "[N, Z]")
		leave(s, "snapshot", 1)
		for range 100 { // A snapshot is due once the log is as large as the last one.
			s.put(map[string]string{"filler": "a", "stuffing": "b"})
		}
	})
	simulate(t, root, 1<<30, func(s *simulation) { leave(s, "log", 3) })
}

// lockBoth locks a key on each server, as a client would, and returns the Commit that writes them.
func (s *simulation) lockBoth(name string, caller uint64) *protocol.CommitTxn {
	s.t.Helper()
	commit := &protocol.CommitTxn{RequestID: protocol.RequestID{Caller: caller, Seq: 1}, Txn: protocol.Txn{Home: "a-" + name}}
	for _, place := range []struct{ server, key string }{{"a:1", "a-" + name}, {"b:1", "z-" + name}} {
		s.put(map[string]string{place.key: "old"})
		key := protocol.TxnKey{Key: place.key, Effect: protocol.Puts, Value: "new", Lifetime: uint64(time.Hour)}
		request := &protocol.LockKeys{RequestID: commit.RequestID, Txn: commit.Txn, Keys: []protocol.TxnKey{key}}
		locked, err := protocol.Expect[*protocol.Locked](s.call(place.server, request), nil)
		require.NoError(s.t, err)
		key.Stamp = locked.Keys[0].Stamp
		commit.Txn, commit.Keys = locked.Txn, append(commit.Keys, key)
	}
	return commit
}

func checkTransactions(t *testing.T, root string) {
	for _, host := range []string{"a", "b"} {
		require.Greater(t, load(t, filepath.Join(root, host)).Snapshot, uint64(50), host)
	}
	simulate(t, root, 0, func(s *simulation) {
		item := func(key string) client.Item {
			found, err := s.client.GetItem(t.Context(), key)
			require.NoError(t, err, key)
			return found
		}
		// A read waits for a lock, so each of these also shows that a lock has gone.
		for _, where := range []string{"snapshot", "log"} {
			assert.Equal(t, storedDeadline, item("expiring-"+where).Expires.UTC())
			assert.Equal(t, "old", item("a-pending-"+where).Value)
			assert.Equal(t, "old", item("z-pending-"+where).Value)
			home := item("a-committed-" + where)
			assert.Equal(t, "new", home.Value)
			assert.NotZero(t, home.Expires)
			assert.Equal(t, home, item("z-committed-"+where))
		}
	})
}
