package up

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

func TestFirstStartThatWasCutShortIsFinished(t *testing.T) {
	dir := t.TempDir()
	options := Options{Servers: 2, Replicas: 3, DataDir: dir, Port: process.FreePorts(t, 9), OnFailure: func(err error) { t.Error(err) }}

	// Once while the manifest was being written, and once as the members started.
	require.NoError(t, os.WriteFile(filepath.Join(dir, draftName), []byte(`{"vers`), 0o600))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Start(cancelled, options)
	require.ErrorIs(t, err, context.Canceled)
	begun, err := readManifest(dir)
	require.NoError(t, err)
	require.False(t, begun.Ready)

	c, err := Start(cluster.Context(t), options)
	require.NoError(t, err)
	defer c.Close()
	config, err := cluster.Dial(t, c.Controller()).Query(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "shard-a: [0, H]\nshard-b: [I, Z]\n", config.String())
	finished, err := readManifest(dir)
	require.NoError(t, err)
	assert.Equal(t, &manifest{Version: 1, Ready: true, Layout: begun.Layout}, finished)
}
