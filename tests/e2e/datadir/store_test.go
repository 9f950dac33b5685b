package datadir

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

var (
	farOff = time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC)
	// The fixture has these in Pebble, and then some changes that are only in its log.
	storedItems = map[string]string{"apple": "red", "Apple": "", everyByte(): everyByte(), longestKey: "long", "gone": "soon"}
)

// makeStoreFixture leaves the directory of a standalone server with the disk store.
func makeStoreFixture(t *testing.T, dir string) {
	s := start(t, "server", dir, "--store", "disk", "--max-memory", "16MiB", "--verbose", "0")
	put(t, s.Addr, storedItems)
	c := cluster.DialServer(t, s.Addr)
	require.NoError(t, c.PutUntil(t.Context(), "session", "ada", farOff))
	require.NoError(t, c.Put(t.Context(), "large", strings.Repeat("0123456789", 300_000)))
	s.AwaitStderr("took a snapshot")
	require.NoError(t, c.Append(t.Context(), "apple", " and green"))
	_, err := c.Delete(t.Context(), "gone")
	require.NoError(t, err)
	s.Kill()
}

func checkStoreFixture(t *testing.T, dir string) {
	require.Equal(t, "shardkv data directory, format 3\n", string(read(t, filepath.Join(dir, "FORMAT"))))
	require.Greater(t, load(t, dir).Snapshot, uint64(1))
	s := start(t, "server", dir, "0") // The directory remembers its store.
	requireHolds(t, s.Addr, map[string]string{
		"apple": "red and green", "Apple": "", everyByte(): everyByte(), longestKey: "long", "session": "ada", "large": strings.Repeat("0123456789", 300_000),
	})
	c := cluster.DialServer(t, s.Addr)
	_, err := c.Get(t.Context(), "gone")
	assert.ErrorIs(t, err, client.ErrNotFound)
	session, err := c.GetItem(t.Context(), "session")
	require.NoError(t, err)
	assert.True(t, farOff.Equal(session.Expires))
	s.stop(t)
}

func TestTheDiskStoresFormatIsStillRead(t *testing.T) {
	checkStoreFixture(t, unpack(t, "testdata/format3.zip"))
}

func TestANewStoreFixture(t *testing.T) {
	root, checked := t.TempDir(), t.TempDir()
	makeStoreFixture(t, root)
	require.NoError(t, os.CopyFS(checked, os.DirFS(root)))
	checkStoreFixture(t, checked)
	saveFixture(t, root)
}

func TestAStoreThatCannotBeUsedIsRefused(t *testing.T) {
	refusal := func(dir string, flags ...string) string {
		p := process.Start(t, "server", append(flags, "--data-dir", dir, "0")...)
		assert.Equal(t, 1, p.Wait())
		return p.Stderr()
	}
	inMemory := start(t, "server", t.TempDir(), "0")
	inMemory.stop(t)
	before := fingerprint(t, inMemory.dir)
	assert.Contains(t, refusal(inMemory.dir, "--store", "disk"), "uses the memory store; leave --store out")
	assert.Equal(t, before, fingerprint(t, inMemory.dir))

	onDisk := unpack(t, "testdata/format3.zip")
	assert.Contains(t, refusal(onDisk, "--store", "memory"), "uses the disk store; leave --store out")
	require.NoError(t, os.RemoveAll(filepath.Join(onDisk, "store")))
	assert.Contains(t, refusal(onDisk), "if the store's files are lost, restore a backup")

	noDirectory := process.Start(t, "server", "--store", "disk", "0")
	assert.Equal(t, 2, noDirectory.Wait())
	assert.Contains(t, noDirectory.Stderr(), "--store disk needs --data-dir")
}

func TestKeysMoveBetweenTheStoresAndSurviveAKill(t *testing.T) {
	controller := start(t, "shardcontroller", t.TempDir(), "0")
	inMemory := start(t, "server", t.TempDir(), "0", controller.Addr)
	address, dir := process.FreeAddress(t), t.TempDir()
	startOnDisk := func() node {
		return start(t, "server", dir, "--store", "disk", "--max-memory", "16MiB", address, controller.Addr)
	}
	onDisk, c := startOnDisk(), cluster.Dial(t, controller.Addr)
	moveTo := func(server string) {
		require.NoError(t, c.Move(t.Context(), server, cluster.Shards(t, "[0, Z]")...))
		require.NoError(t, c.Wait(cluster.Context(t)))
	}
	moveTo(inMemory.Addr)
	var keys, values []string
	for i := range 5000 { // a few layers
		keys, values = append(keys, fmt.Sprint("key", i)), append(values, fmt.Sprint(i, strings.Repeat("v", 1000)))
	}
	require.NoError(t, c.MultiPut(t.Context(), keys, values))
	require.NoError(t, c.PutUntil(t.Context(), "session", "ada", farOff))

	for _, server := range []string{address, inMemory.Addr} {
		moveTo(server)
		onDisk.Kill()
		onDisk = startOnDisk()
		got, err := c.MultiGet(t.Context(), keys)
		require.NoError(t, err)
		require.True(t, assert.ObjectsAreEqual(values, got))
		session, err := c.GetItem(t.Context(), "session")
		require.NoError(t, err)
		assert.True(t, farOff.Equal(session.Expires))
	}
}
