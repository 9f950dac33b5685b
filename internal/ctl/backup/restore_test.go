package backup

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/ctl/bulk"
	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
	"shardkv/server"
	"shardkv/shardcontroller"
	"shardkv/tests/harness/cluster"
)

func noProgress(string, int, int) {}

// A site is one cluster on a simulated network.
type site struct {
	*client.ShardKvClient
	t       *testing.T
	network *simnet.Network
	name    string
}

func simulate(t *testing.T, test func(*testing.T, *simnet.Network)) {
	synctest.Test(t, func(t *testing.T) {
		network := simnet.New()
		t.Cleanup(network.Close)
		test(t, network)
	})
}

func startSite(t *testing.T, network *simnet.Network, name, placement string, servers int) site {
	controller, err := shardcontroller.Start(shardcontroller.Options{Listen: name + ":1", Network: network.Host(name), Placement: placement})
	require.NoError(t, err)
	t.Cleanup(func() { controller.Close() })
	s := site{cluster.Dial(t, controller.Addr(), client.WithNetwork(network.Host("admin"))), t, network, name}
	for i := range servers {
		s.addServer(fmt.Sprint(name, i), 0)
	}
	return s
}

func (s site) addServer(host string, maxMemory int64) {
	started, err := server.Start(s.t.Context(), server.Options{Listen: host + ":1", Controller: s.name + ":1", Network: s.network.Host(host), MaxMemory: maxMemory})
	require.NoError(s.t, err)
	s.t.Cleanup(func() { started.Close() })
	require.NoError(s.t, s.Balance(s.t.Context()))
	require.NoError(s.t, s.Wait(cluster.Context(s.t)))
}

func (s site) source() Source {
	return Source{Controller: s.name + ":1", Network: s.network.Host("admin")}
}

// restore dials anew, as each run of kvctl does.
func (s site) restore(ctx context.Context, file []byte, progress Progress) error {
	fresh := cluster.Dial(s.t, s.name+":1", client.WithNetwork(s.network.Host("admin")))
	_, err := Restore(ctx, bytes.NewReader(file), fresh, progress)
	return err
}

// interruptRestore stops a restore once it has written its first block.
func (s site) interruptRestore(file []byte) {
	ctx, cancel := context.WithCancel(s.t.Context())
	defer cancel()
	err := s.restore(ctx, file, func(stage string, _, _ int) {
		if stage == "writing" {
			cancel()
		}
	})
	require.ErrorContains(s.t, err, "goes on if you run it again")
}

func (s site) requireHolds(entries []bulk.Entry) {
	s.t.Helper()
	count, err := s.Count(s.t.Context())
	require.NoError(s.t, err)
	require.Equal(s.t, len(entries), count)
	for _, entry := range entries {
		item, err := s.GetItem(s.t.Context(), entry.Key)
		require.NoError(s.t, err)
		require.True(s.t, entry == bulk.Entry{Key: entry.Key, Value: item.Value, Deadline: item.Expires}, entry.Key)
	}
}

// manyEntries fill several blocks and several pages. Every third has a deadline.
func manyEntries() (entries []bulk.Entry) {
	for i := range 120 {
		entry := bulk.Entry{Key: fmt.Sprintf("%c-%d", 'a'+i%26, i), Value: strings.Repeat(fmt.Sprint(i%10), 20_000)}
		if i%3 == 0 {
			entry.Deadline = time.Unix(time.Now().Unix()+3600, int64(i))
		}
		entries = append(entries, entry)
	}
	return entries
}

func TestABackupFitsAnyCluster(t *testing.T) {
	simulate(t, func(t *testing.T, network *simnet.Network) {
		entries := append(manyEntries(), fixtureEntries...)
		path := filepath.Join(t.TempDir(), "backup")
		file := encode(t, fixtureHeader, entries)
		for i, placement := range []string{"range", "hash", "range", "hash"} {
			s := startSite(t, network, fmt.Sprint("site", i, "-"), placement, 1+i%3)
			require.NoError(t, s.restore(t.Context(), file, noProgress))
			s.requireHolds(entries)
			summary, err := Save(t.Context(), s.source(), path, noProgress)
			require.NoError(t, err)
			assert.Equal(t, len(entries), summary.Keys)
			file, err = os.ReadFile(path)
			require.NoError(t, err)
		}
	})
}

func TestARingFileIsBackedUpAndRestored(t *testing.T) {
	simulate(t, func(t *testing.T, network *simnet.Network) {
		ring := filepath.Join(t.TempDir(), "ring.json")
		require.NoError(t, os.WriteFile(ring, []byte(`{"shards": [{"name": "a", "members": ["a:1"]}, {"name": "b", "members": ["b:1"]}]}`), 0o600))
		for _, host := range []string{"a", "b"} {
			started, err := server.Start(t.Context(), server.Options{Listen: host + ":1", Ring: ring, Network: network.Host(host)})
			require.NoError(t, err)
			defer started.Close()
		}
		kv, err := client.DialRing(t.Context(), ring, client.WithNetwork(network.Host("admin")))
		require.NoError(t, err)
		defer kv.Close()
		_, err = Restore(t.Context(), bytes.NewReader(readFixture(t)), kv, noProgress)
		require.NoError(t, err)

		var file bytes.Buffer
		_, err = Write(t.Context(), Source{Ring: ring, Network: network.Host("admin")}, &file, noProgress)
		require.NoError(t, err)
		_, entries, err := decode(file.Bytes())
		require.NoError(t, err)
		assert.ElementsMatch(t, fixtureEntries, entries)
	})
}

func TestAFailedBackupLeavesTheEarlierFileAlone(t *testing.T) {
	simulate(t, func(t *testing.T, network *simnet.Network) {
		s, dir := startSite(t, network, "old", "range", 2), t.TempDir()
		require.NoError(t, s.restore(t.Context(), encode(t, fixtureHeader, manyEntries()), noProgress))
		path := filepath.Join(dir, "backup")
		require.NoError(t, os.WriteFile(path, []byte("earlier"), 0o600))
		_, err := Save(t.Context(), s.source(), path, func(string, int, int) { network.Isolate("old1") })
		require.ErrorContains(t, err, "old1:1 stopped sending")

		files, err := os.ReadDir(dir)
		require.NoError(t, err)
		assert.Len(t, files, 1)
		earlier, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, "earlier", string(earlier))
		_, err = Save(t.Context(), s.source(), dir, noProgress)
		assert.ErrorContains(t, err, "not a regular file")
	})
}

func TestHalfOfARestoreIsNotBackedUp(t *testing.T) {
	simulate(t, func(t *testing.T, network *simnet.Network) {
		s, path := startSite(t, network, "new", "range", 2), filepath.Join(t.TempDir(), "backup")
		s.interruptRestore(encode(t, fixtureHeader, manyEntries()))
		_, err := Save(t.Context(), s.source(), path, noProgress)
		require.ErrorIs(t, err, errHalfRestored)
		assert.NoFileExists(t, path)

		_, err = s.Delete(t.Context(), markerKey)
		require.NoError(t, err)
		_, err = Save(t.Context(), s.source(), path, noProgress)
		assert.NoError(t, err)
	})
}

func TestRestoreRefusesBeforeItWrites(t *testing.T) {
	simulate(t, func(t *testing.T, network *simnet.Network) {
		entries := manyEntries()
		file := encode(t, fixtureHeader, entries)
		s := startSite(t, network, "new", "range", 0)
		require.ErrorContains(t, s.restore(t.Context(), file, noProgress), "balance")
		s.addServer("a", 0)
		require.ErrorContains(t, s.restore(t.Context(), file[:len(file)-1], noProgress), "cut short")
		s.requireHolds(nil)

		network.SetRule(func(p simnet.Packet) (fate simnet.Fate) {
			if status, ok := p.Reply.(*protocol.Status); ok {
				older := *status
				older.ClusterVersion, fate.Instead = 0, &older
			}
			return fate
		})
		require.ErrorContains(t, s.restore(t.Context(), file, noProgress), "run upgrade")
		network.SetRule(nil)
		s.requireHolds(nil)

		// A cluster in use is refused, even if all its keys are in the file.
		require.NoError(t, s.Put(t.Context(), entries[1].Key, entries[1].Value))
		require.ErrorIs(t, s.restore(t.Context(), file, noProgress), errNotEmpty)
		s.requireHolds(entries[1:2])
	})
}

func TestAnInterruptedRestoreGoesOnOnlyWithItsOwnKeys(t *testing.T) {
	simulate(t, func(t *testing.T, network *simnet.Network) {
		ctx, entries := t.Context(), manyEntries()
		expiring := bulk.Entry{Key: "expiring", Deadline: time.Now().Add(time.Second)}
		file := encode(t, fixtureHeader, append([]bulk.Entry{expiring}, entries...))
		s := startSite(t, network, "new", "hash", 2)
		s.interruptRestore(file)
		time.Sleep(2 * time.Second)

		require.ErrorContains(t, s.restore(ctx, encode(t, Header{ID: 9}, entries), noProgress), "another file")
		for key, refusal := range map[string]string{"stranger": "not in this backup", entries[0].Key: "has been written since"} {
			require.NoError(t, s.Put(ctx, key, entries[0].Value))
			require.ErrorContains(t, s.restore(ctx, file, noProgress), refusal)
			_, err := s.Delete(ctx, key)
			require.NoError(t, err)
		}
		s.interruptRestore(file)
		require.NoError(t, s.restore(ctx, file, noProgress))
		s.requireHolds(entries)
		require.ErrorIs(t, s.restore(ctx, file, noProgress), errNotEmpty)
	})
}

func TestARestoreThatRunsOutOfRoomGoesOnWithMore(t *testing.T) {
	simulate(t, func(t *testing.T, network *simnet.Network) {
		entries := manyEntries()
		file := encode(t, fixtureHeader, entries)
		s := startSite(t, network, "new", "range", 0)
		s.addServer("small", 3<<20)
		for range 2 {
			err := s.restore(t.Context(), file, noProgress)
			require.ErrorIs(t, err, client.ErrFull)
			require.ErrorContains(t, err, "add servers and balance")
		}
		s.addServer("large", 0)
		require.NoError(t, s.restore(t.Context(), file, noProgress))
		s.requireHolds(entries)
	})
}

func TestALateWriteOfAKilledRestoreIsNoStranger(t *testing.T) {
	simulate(t, func(t *testing.T, network *simnet.Network) {
		entries := manyEntries()
		file, late := encode(t, fixtureHeader, entries), entries[len(entries)-1]
		s := startSite(t, network, "site", "range", 2)
		s.interruptRestore(file)
		_, err := s.Get(t.Context(), late.Key)
		require.ErrorIs(t, err, client.ErrNotFound)

		require.NoError(t, s.restore(t.Context(), file, func(stage string, done, total int) {
			if stage == "comparing" && done == total {
				require.NoError(t, s.Put(t.Context(), late.Key, late.Value))
			}
		}))
		s.requireHolds(entries)
	})
}
