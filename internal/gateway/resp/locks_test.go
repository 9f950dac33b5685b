package resp

import (
	"fmt"
	"net"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// The connections share one client, which merges their calls. So do a router's HTTP callers.
func TestALockedKeyStallsNoOtherConnection(t *testing.T) {
	simulateCluster(t, func(t *testing.T, w world) {
		pool := rpc.NewPool(w.network.Host("locker"))
		defer pool.Close()
		locked, err := protocol.Expect[*protocol.Locked](pool.CallAddress(t.Context(), "first:1", &protocol.LockKeys{
			RequestID: protocol.RequestID{Caller: 1, Seq: 1}, Keys: []protocol.TxnKey{{Key: "held", Effect: protocol.Puts}},
		}))
		require.NoError(t, err)
		connect := func(commands string) fixture {
			near, far := net.Pipe()
			w.dial <- far
			f := w.fixture
			f.conn = near
			f.send(commands)
			return f
		}

		var waiting, free []fixture
		for i := range 20 {
			waiting = append(waiting, connect("SET held 1\nPING\n"), connect(fmt.Sprintf("SET held 1\nSET d%d 1\n", i)))
			connect("GET held\n")
			free = append(free, connect(fmt.Sprintf("SET a%d 1\nGET b\n", i)), connect(fmt.Sprintf("SET c%d 1\nSET e%[1]d 1\n", i)))
		}
		for i, f := range free {
			f.expect("+OK\r\n" + []string{"$-1\r\n", "+OK\r\n"}[i%2])
		}
		synctest.Wait()
		status, err := protocol.Expect[*protocol.TxnStatus](pool.CallAddress(t.Context(), "first:1", &protocol.QueryTxn{Txn: locked.Txn}))
		require.NoError(t, err)
		assert.Equal(t, protocol.Pending, status.State, "the others were answered only after the lock had gone")
		for _, f := range waiting {
			f.expect("+OK\r\n")
		}
	})
}

func TestACallThatWaitsTooLongForALockSaysSo(t *testing.T) {
	simulateCluster(t, func(t *testing.T, w world) {
		// The lock on a stays, since its server cannot ask the transaction's home about it.
		defer w.network.Block("first", "second")()
		pool := rpc.NewPool(w.network.Host("locker"))
		defer pool.Close()
		var txn protocol.Txn
		for _, at := range []struct{ server, key string }{{"second:1", "z"}, {"first:1", "a"}} {
			locked, err := protocol.Expect[*protocol.Locked](pool.CallAddress(t.Context(), at.server, &protocol.LockKeys{
				RequestID: protocol.RequestID{Caller: 1, Seq: 1}, Txn: txn, Keys: []protocol.TxnKey{{Key: at.key, Effect: protocol.Puts}},
			}))
			require.NoError(t, err)
			txn = locked.Txn
		}
		for _, words := range [][]string{{"GET", "a"}, {"SET", "a", "1"}, {"TTL", "a"}, {"RENAME", "a", "b"}} {
			assert.Regexp(t, `time ran out at first:1, where a key is locked by a transaction that the server of "z"`, w.ask(words...), words)
		}
	})
}
