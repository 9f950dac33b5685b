package rpc

import (
	"log/slog"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/protocol"
)

func TestNewsOfAnUpgradeIsKeptWhenAnotherCallFoundNone(t *testing.T) {
	var version atomic.Uint64
	introduce := func() *protocol.Introduction {
		return &protocol.Introduction{Cluster: 9, ClusterVersion: version.Load()}
	}
	listener, witness, err := Listen(nil, "0", "")
	require.NoError(t, err)
	defer Serve(listener, nil, introduce, slog.New(slog.DiscardHandler)).Close()
	pool := NewPool(nil)
	defer pool.Close()
	pool.Tie(Tie{Cluster: 9, Witnesses: []string{witness}})
	_, err = pool.Peer(t.Context(), witness)
	require.NoError(t, err)

	// Two calls begin with the same tie, and only the slower hears of the upgrade.
	old := pool.tie.Load()
	pool.askWitnesses(old)
	version.Store(protocol.Version2)
	pool.askWitnesses(old)
	assert.True(t, pool.tie.Load().Upgraded)
}
