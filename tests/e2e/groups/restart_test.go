package groups

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/tests/harness/cluster"
)

var rounds = flag.Int("rounds", 2, "how often to kill every process during a move")

func TestEveryProcessIsKilledDuringAMove(t *testing.T) {
	for round := range *rounds {
		t.Run(fmt.Sprint(round+1), func(t *testing.T) {
			d := deploy(t, 3, 3, 3)
			ballast, load := d.addBallast(), d.startLoad()

			// Each look takes a moment, so the rounds strike in different phases.
			d.beginMove()
			for range rand.IntN(20) {
				d.beginMove()
			}
			d.stopAll(syscall.SIGKILL, -1)
			acked := load.abandon()

			d.startAll()
			d.requireStored(ballast, acked)
			d.wait()
			d.requireStored(ballast, acked)
		})
	}
}

func TestColdBackupAndRestore(t *testing.T) {
	d := deploy(t, 3, 3, 1)
	saved, backup := d.startLoad().abandon(), t.TempDir()
	config, err := d.client.Query(t.Context())
	require.NoError(t, err)
	d.stopAll(syscall.SIGTERM, 0)
	for _, m := range d.members() {
		require.NoError(t, os.CopyFS(filepath.Join(backup, m.addr), os.DirFS(m.dir)))
	}

	d.startAll()
	require.NoError(t, d.client.Put(t.Context(), "later", "than the backup"))
	require.NoError(t, d.client.Leave(t.Context(), "shard-a"))
	d.wait()
	d.stopAll(syscall.SIGKILL, -1)

	// A client never goes back to an older configuration, so it must start again too.
	require.NoError(t, d.client.Close())
	for _, m := range d.members() {
		m.dir = filepath.Join(backup, m.addr)
	}
	d.startAll()
	d.client = cluster.Dial(t, d.controller.addresses())

	d.requireStored(saved)
	_, err = d.client.Get(t.Context(), "later")
	assert.ErrorIs(t, err, client.ErrNotFound)
	restored, err := d.client.Query(t.Context())
	require.NoError(t, err)
	assert.Equal(t, config.String(), restored.String())
	d.startLoad().finish()
}
