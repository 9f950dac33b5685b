package rescue

import (
	"archive/zip"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"shardkv/client"
	"shardkv/internal/durable/diskstore"
	"shardkv/internal/durable/storage"
	"shardkv/internal/sim/simnet"
	"shardkv/server"
	"shardkv/shardcontroller"
	"shardkv/tests/harness/cluster"
)

var silent = slog.New(slog.DiscardHandler)

// describeFiles changes if anything below root is made, removed or written to.
func describeFiles(t *testing.T, root string) (lines []string) {
	require.NoError(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		content, _ := os.ReadFile(path) // A directory has none.
		lines = append(lines, fmt.Sprintf("%s %v %v %x", path, info.Mode(), info.ModTime(), sha256.Sum256(content)))
		return nil
	}))
	return lines
}

// rescueDirs runs FromDirs into the cluster of the controller on a host, and requires that it changes no file.
func rescueDirs(t *testing.T, network *simnet.Network, controller, root string, dirs ...string) (Report, error) {
	admin := network.Host("admin")
	target := Target{Client: cluster.Dial(t, controller+":1", client.WithNetwork(admin)), Controller: controller + ":1", Network: admin}
	var paths []string
	for _, dir := range dirs {
		paths = append(paths, filepath.Join(root, dir))
	}
	before := describeFiles(t, root)
	report, err := FromDirs(t.Context(), paths, diskstore.ReadOnlyOpener(silent), target)
	require.Equal(t, before, describeFiles(t, root))
	return report, err
}

func TestAGroupThatLostItsMajorityIsRescued(t *testing.T) {
	for _, store := range []string{storage.InMemory, storage.OnDisk} {
		t.Run(store, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { loseAMajority(t, store) })
		})
	}
}

func loseAMajority(t *testing.T, store string) {
	ctx, network, root := t.Context(), simnet.New(), t.TempDir()
	t.Cleanup(network.Close)
	controller, err := shardcontroller.Start(shardcontroller.Options{
		Listen: "c:1", Network: network.Host("c"), Log: storage.Log(storage.Options{Dir: t.TempDir()}, func(error) {}),
	})
	require.NoError(t, err)
	defer controller.Close()
	other, err := server.Start(ctx, server.Options{Listen: "b:1", Controller: "c:1", Network: network.Host("b")})
	require.NoError(t, err)
	defer other.Close()
	members := make([]*server.Server, 3)
	var starting errgroup.Group
	for i, host := range []string{"a1", "a2", "a3"} {
		// With so little memory, the disk store soon saves its rows.
		data := storage.Options{Dir: filepath.Join(root, host), Members: []string{"a1:1", "a2:1", "a3:1"}, Store: store, OpenStore: diskstore.Opener(256<<10, silent)}
		starting.Go(func() (err error) {
			members[i], err = server.Start(ctx, server.Options{Listen: host + ":1", Group: "a", Controller: "c:1", Network: network.Host(host), Log: storage.Log(data, func(error) {})})
			return err
		})
	}
	require.NoError(t, starting.Wait())
	kv := cluster.Dial(t, "c:1", client.WithNetwork(network.Host("admin")))
	move := func(to, shards string) {
		require.NoError(t, kv.Move(ctx, to, cluster.Shards(t, shards)...))
		require.NoError(t, kv.Wait(cluster.Context(t)))
	}
	stop := func(member int) {
		time.Sleep(time.Second) // It catches up.
		require.NoError(t, members[member].Close())
	}

	move("a", "[0, Z]")
	large, deadline := strings.Repeat("v", 100_000), time.Unix(time.Now().Unix()+3600, 0)
	require.NoError(t, kv.Put(ctx, "large", large))
	require.NoError(t, kv.MultiPut(ctx, []string{"apple", "cherry", "zebra"}, []string{"old", "old", "old"}))
	require.NoError(t, kv.PutUntil(ctx, "banana", "old", deadline))
	require.NoError(t, kv.PutUntil(ctx, "date", "old", deadline))
	_, err = FromDirs(ctx, []string{filepath.Join(root, "a1")}, nil, Target{})
	require.ErrorContains(t, err, "in use")
	stop(0)
	// The first member misses all of this.
	move("b:1", "[Z, Z]")
	_, err = kv.Delete(ctx, "zebra")
	require.NoError(t, err)
	require.NoError(t, kv.Put(ctx, "late", "old"))
	stop(1)
	stop(2)

	_, err = rescueDirs(t, network, "c", root, "a1")
	require.ErrorContains(t, err, "leave a --force")
	time.Sleep(5 * time.Second) // The controller counts the group as down.
	require.NoError(t, kv.ForceLeave(ctx, "a"))
	require.NoError(t, kv.Wait(cluster.Context(t)))
	require.NoError(t, kv.MultiPut(ctx, []string{"cherry", "date"}, []string{"new", "new"}))

	report, err := rescueDirs(t, network, "c", root, "a1")
	require.NoError(t, err)
	assert.Equal(t, []int{3, 2}, []int{report.Copied, report.Kept})
	assert.Contains(t, report.Caveats[0], "the later writes are missing")
	report, err = rescueDirs(t, network, "c", root, "a1", "a2")
	require.NoError(t, err)
	assert.Equal(t, []int{1, 5}, []int{report.Copied, report.Kept})

	page, err := kv.ScanPage(ctx, client.PageRequest{})
	require.NoError(t, err)
	assert.Equal(t, []client.Entry{
		{Key: "apple", Value: "old"}, {Key: "banana", Value: "old"}, {Key: "cherry", Value: "new"}, {Key: "date", Value: "new"},
		{Key: "large", Value: large}, {Key: "late", Value: "old"},
	}, page.Entries)
	assert.Equal(t, map[string]time.Time{"banana": deadline}, page.Expires)
	_, err = kv.Get(ctx, "zebra")
	assert.ErrorIs(t, err, client.ErrNotFound)
}

func TestTheDirectoryOfAServerWithNoControllerIsRescued(t *testing.T) {
	for name, ring := range map[string]string{"standalone": "", "ring": `{"shards": [{"name": "a", "members": ["a:1"]}]}`} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, network, root := t.Context(), simnet.New(), t.TempDir()
				t.Cleanup(network.Close)
				options := server.Options{Listen: "a:1", Network: network.Host("a"), Log: storage.Log(storage.Options{Dir: filepath.Join(root, "a")}, func(error) {})}
				if ring != "" {
					options.Ring = filepath.Join(root, "ring.json")
					require.NoError(t, os.WriteFile(options.Ring, []byte(ring), 0o600))
				}
				old, err := server.Start(ctx, options)
				require.NoError(t, err)
				kv, err := client.DialServer(ctx, "a:1", client.WithNetwork(network.Host("admin")))
				require.NoError(t, err)
				defer kv.Close()
				require.NoError(t, kv.Put(ctx, "apple", "red"))
				require.NoError(t, old.Close())

				fresh := startCluster(t, network, "fresh", map[string]string{"s": "[0, Z]"})
				_, err = rescueDirs(t, network, "fresh", root, "a")
				require.NoError(t, err)
				value, err := fresh.Get(ctx, "apple")
				require.NoError(t, err)
				assert.Equal(t, "red", value)
			})
		})
	}
}

// withFixture runs test on a stored cluster's directories, and an empty cluster on the host "fresh".
func withFixture(t *testing.T, name string, test func(t *testing.T, rescue func(...string) (Report, error), fresh *client.ShardKvClient)) {
	archive, err := zip.OpenReader("../../../tests/e2e/datadir/testdata/" + name)
	require.NoError(t, err)
	defer archive.Close()
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, archive))
	require.NoError(t, os.Mkdir(filepath.Join(root, "empty"), 0o700))
	synctest.Test(t, func(t *testing.T) {
		network := simnet.New()
		t.Cleanup(network.Close)
		fresh := startCluster(t, network, "fresh", map[string]string{"s": "[0, Z]"})
		test(t, func(dirs ...string) (Report, error) { return rescueDirs(t, network, "fresh", root, dirs...) }, fresh)
	})
}

func TestDirectoriesOfEachFormatAreRescued(t *testing.T) {
	for _, name := range []string{"format1.zip", "format2.zip"} {
		withFixture(t, name, func(t *testing.T, rescue func(...string) (Report, error), fresh *client.ShardKvClient) {
			for dir, refusal := range map[string]string{"controller": "not a server's", "empty": "no data directory", "missing": "no data directory"} {
				_, err := rescue(dir)
				require.ErrorContains(t, err, refusal)
			}
			report, err := rescue("a", "b")
			require.NoError(t, err)
			assert.Equal(t, 11, report.Copied)
			values, err := fresh.MultiGet(t.Context(), []string{"apple", "cherry", "日本"})
			require.NoError(t, err)
			assert.Equal(t, []string{"green", "dark+", "\xff"}, values)
		})
	}
}

func TestTransactionsAreFinishedAcrossDirectories(t *testing.T) {
	withFixture(t, "transactions2.zip", func(t *testing.T, rescue func(...string) (Report, error), fresh *client.ShardKvClient) {
		_, err := rescue("b", "a")
		require.NoError(t, err)
		for _, where := range []string{"snapshot", "log"} {
			values, err := fresh.MultiGet(t.Context(), []string{"a-committed-" + where, "z-committed-" + where, "a-pending-" + where, "z-pending-" + where})
			require.NoError(t, err)
			assert.Equal(t, []string{"new", "new", "old", "old"}, values)
		}
	})
}

func TestHalfOfATransactionIsNamed(t *testing.T) {
	// a has the record, and b has the lock.
	for _, dir := range []string{"a", "b"} {
		withFixture(t, "transactions2.zip", func(t *testing.T, rescue func(...string) (Report, error), _ *client.ShardKvClient) {
			report, err := rescue(dir)
			require.NoError(t, err)
			assert.Contains(t, report.Caveats[len(report.Caveats)-1], `"z-committed-log"`)
		})
	}
}
