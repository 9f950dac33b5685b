package datadir

import (
	"archive/zip"
	"encoding/binary"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

var saveAs = flag.String("save", "", "keep the new fixture in this zip `file`, which must not exist")

// If this fails, the change would lock users out of their data. Never remake a fixture.
func TestEveryFormatIsStillRead(t *testing.T) {
	for format := 1; format <= protocol.NewestVersion; format++ {
		t.Run(fmt.Sprint("format ", format), func(t *testing.T) {
			root := unpack(t, fmt.Sprintf("testdata/format%d.zip", format))
			for _, host := range []string{"controller", "a", "b"} {
				require.Equal(t, fmt.Sprintf("shardkv data directory, format %d\n", format), string(read(t, filepath.Join(root, host, "FORMAT"))))
			}
			synctest.Test(t, func(t *testing.T) { checkFixture(t, root) })
		})
	}
}

func unpack(t *testing.T, path string) (root string) {
	archive, err := zip.OpenReader(path)
	require.NoError(t, err)
	defer archive.Close()
	root = t.TempDir()
	require.NoError(t, os.CopyFS(root, archive))
	return root
}

func TestANewFixture(t *testing.T) { tryNewFixture(t, makeFixture, checkFixture) }

// tryNewFixture fills a folder, checks a copy of it, and saves it if the flag says so.
func tryNewFixture(t *testing.T, fill, check func(t *testing.T, root string)) {
	root, checked := t.TempDir(), t.TempDir()
	synctest.Test(t, func(t *testing.T) { fill(t, root) })
	require.NoError(t, os.CopyFS(checked, os.DirFS(root)))
	synctest.Test(t, func(t *testing.T) { check(t, checked) })
	saveFixture(t, root)
}

func saveFixture(t *testing.T, root string) {
	if *saveAs == "" {
		return
	}
	file, err := os.OpenFile(*saveAs, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	require.NoError(t, err)
	defer file.Close()
	archive := zip.NewWriter(file)
	require.NoError(t, archive.AddFS(os.DirFS(root)))
	require.NoError(t, archive.Close())
}

func everyByte() string {
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	return string(all)
}

var longestKey = strings.Repeat("k", 4096)

// makeFixture leaves keys, a move, a deduplication record and a balancer's marks
// in the snapshots, and more of each in the entries after them.
func makeFixture(t *testing.T, root string) {
	simulate(t, root, 1, func(s *simulation) {
		s.move("a:1", "[0, Z]")
		s.put(map[string]string{"apple": "red", "Apple": "", "cherry": "dark", "gone": "soon", everyByte(): everyByte(), longestKey: "long", "日本": "\xff"})
		s.appendOnce("a:1", 1, "pear")
		s.move("b:1", "[N, Z]")
		s.rebalance("a:1", keyspace.Span{Start: "H", End: "K"})
		s.command(&protocol.Pause{RequestID: protocol.RequestID{Caller: 3, Seq: 1}, Paused: true})
		for range 100 { // A snapshot is due once the log is as large as the last one.
			s.put(map[string]string{"filler": "a", "stuffing": "b"})
			s.move("b:1", "[N, Z]")
		}
	})
	simulate(t, root, 1<<30, func(s *simulation) {
		s.put(map[string]string{"apple": "green", "\xff\x00": "\r\n", "large": strings.Repeat("0123456789", 10_000)})
		_, err := s.client.Delete(t.Context(), "gone")
		require.NoError(t, err)
		s.appendOnce("a:1", 2, "cherry")
		s.move("b:1", "[C, C]")
		s.rebalance("a:1", keyspace.Span{Start: "O", End: "P"})
		s.rebalance("b:1", keyspace.Span{Start: "O", End: "P"})
		require.Len(t, s.survey().Config.Holdings, 6)
		s.command(&protocol.Consolidate{AsOf: s.survey().Status.Number, Servers: []string{"b:1"}})
		s.command(&protocol.Pause{RequestID: protocol.RequestID{Caller: 3, Seq: 2}, Paused: false})
	})
}

// snapshotMarks reads the marks as they were before the entries that follow the snapshot.
func snapshotMarks(t *testing.T, dir string) *protocol.Marks {
	for rest := read(t, only(t, dir, "snapshot-*")); ; {
		end := 8 + binary.BigEndian.Uint32(rest)
		record, err := protocol.Decode(rest[8:end])
		require.NoError(t, err)
		if marks, ok := record.(*protocol.Marks); ok {
			return marks
		}
		rest = rest[end:]
		require.NotEmpty(t, rest, "the snapshot has no marks")
	}
}

func checkMarks(t *testing.T, before *protocol.Marks, now *protocol.Survey) {
	require.True(t, before.Paused)
	require.Equal(t, []string{"H", "K"}, before.Cuts)
	require.Len(t, before.Pins, 3)
	require.False(t, now.Marks.Paused)
	require.Equal(t, []string{"H", "K", "O", "P"}, now.Marks.Cuts)
	require.Equal(t, before.Pins[0].Number, now.Marks.Pins[0].Number)
	require.Equal(t, keyspace.Span{End: "C"}, now.Marks.Pins[0].Span)
	require.Len(t, now.Config.Holdings, 4, "those from N on are consolidated")
}

func checkFixture(t *testing.T, root string) {
	for _, host := range []string{"controller", "a", "b"} {
		contents := load(t, filepath.Join(root, host))
		require.Equal(t, host+":1", contents.Identity.Address)
		require.Greater(t, contents.Snapshot, uint64(50), host)
		require.NotEmpty(t, contents.Entries, host)
	}
	marks := snapshotMarks(t, filepath.Join(root, "controller"))
	simulate(t, root, 0, func(s *simulation) {
		checkMarks(t, marks, s.survey())
		config, err := s.client.Query(t.Context())
		require.NoError(t, err)
		require.Equal(t, "a:1: [0, B], [D, G], [H, J], [K, M]\nb:1: [C, C], [N, N], [O, O], [P, Z]", strings.TrimSpace(config.String()))
		require.NotEqual(t, protocol.FirstTime, s.appendOnce("b:1", 1, "pear"))
		require.NotEqual(t, protocol.FirstTime, s.appendOnce("b:1", 2, "cherry"))
		for name, items := range map[string]map[string]string{
			"a:1": {"apple": "green", "Apple": "", "filler": "a", everyByte(): everyByte(), longestKey: "long", "large": strings.Repeat("0123456789", 10_000)},
			"b:1": {"cherry": "dark+", "pear": "+", "stuffing": "b", "日本": "\xff", "\xff\x00": "\r\n"},
		} {
			require.Equal(t, items, maps.Collect(s.servers[name].All()))
			for key, want := range items {
				value, err := s.client.Get(t.Context(), key)
				require.NoError(t, err)
				require.Equal(t, want, value)
			}
		}
		s.move("a:1", "[0, Z]")
		require.Len(t, maps.Collect(s.servers["a:1"].All()), 11)
	})
}
