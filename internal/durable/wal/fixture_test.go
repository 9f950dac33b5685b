package wal

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const pageSize = 4096

var firstSegment = segmentName(firstSector)

var someone = Identity{Role: "server", Name: "a", Address: "a:1", Ring: 5, Size: 3, MemberID: 7, GroupID: 9}

func open(t testing.TB, path string) *Directory {
	t.Helper()
	d, err := Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { d.Close() })
	return d
}

func load(t testing.TB, d *Directory) Contents {
	t.Helper()
	contents, err := d.Load()
	require.NoError(t, err)
	return contents
}

func reopen(t testing.TB, d *Directory) *Directory {
	t.Helper()
	require.NoError(t, d.Close())
	return open(t, d.path)
}

// entries returns count entries of size bytes each, which differ by index and term.
func entries(first, term uint64, count, size int) (made []Entry) {
	for i := range uint64(count) {
		word := fmt.Appendf(nil, "<%d/%d>", first+i, term)
		entry := Entry{Index: first + i, Term: term, Kind: uint8((first + i) % 3)}
		if size > 0 {
			entry.Data = bytes.Repeat(word, size/len(word)+1)[:size]
		}
		made = append(made, entry)
	}
	return made
}

func text(content string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	}
}

func readSnapshot(t testing.TB, d *Directory, index uint64) string {
	t.Helper()
	file, err := d.OpenSnapshot(index)
	require.NoError(t, err)
	defer file.Close()
	content, err := io.ReadAll(file)
	require.NoError(t, err)
	return string(content)
}

// used returns a closed directory with an identity, snapshot 10, and a log of
// two segments, and what it holds.
func used(t testing.TB) (path string, contents Contents) {
	t.Helper()
	d := open(t, t.TempDir())
	require.NoError(t, d.SetIdentity(someone))
	for first := uint64(1); first < 100; first += 4 {
		require.NoError(t, d.Append(HardState{Term: 1, Vote: 7, Commit: first}, entries(first, 1, 4, 600)))
	}
	require.NoError(t, d.WriteSnapshot(10, text("ten")))
	require.NoError(t, d.UseSnapshot(HardState{Term: 1, Vote: 7, Commit: 90}, 10, true))
	require.NoError(t, d.Append(HardState{Term: 2, Commit: 95}, entries(99, 2, 4, 400)))
	contents = load(t, d)
	require.NoError(t, d.Close())
	require.Len(t, readLog(t, d.path), 2)
	return d.path, contents
}

// readLog returns the segments by name.
func readLog(t testing.TB, path string) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	for _, first := range numbersIn(names(t, &Directory{path: path}), segmentPrefix) {
		files[segmentName(first)] = readFile(t, path, segmentName(first))
	}
	return files
}

func writeLog(t testing.TB, path string, files map[string][]byte) {
	t.Helper()
	for name, content := range files {
		writeFile(t, path, name, content)
	}
}

func readFile(t testing.TB, path, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path, name))
	require.NoError(t, err)
	return content
}

// writeFile overwrites in place: some file systems flush a file that is emptied and refilled.
func writeFile(t testing.TB, path, name string, content []byte) {
	t.Helper()
	file, err := os.OpenFile(filepath.Join(path, name), os.O_WRONLY|os.O_CREATE, fileMode)
	require.NoError(t, err)
	defer file.Close()
	_, err = file.Write(content)
	require.NoError(t, err)
	require.NoError(t, file.Truncate(int64(len(content))))
}

func names(t testing.TB, d *Directory) []string {
	t.Helper()
	found, err := d.names()
	require.NoError(t, err)
	return found
}

// besideLog returns the names of all files but the segments.
func besideLog(t testing.TB, d *Directory) []string {
	t.Helper()
	load(t, d) // This waits for a segment that is being prepared.
	return slices.DeleteFunc(names(t, d), func(name string) bool { return strings.HasPrefix(name, segmentPrefix) })
}

// fingerprint returns the mode, time and hash of everything at or under path.
func fingerprint(t testing.TB, path string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, filepath.Walk(path, func(name string, info fs.FileInfo, err error) error {
		require.NoError(t, err)
		files[name] = fmt.Sprint(info.Mode(), info.ModTime())
		if !info.IsDir() {
			files[name] += fmt.Sprintf(" %x", sha256.Sum256(readFile(t, name, "")))
		}
		return nil
	}))
	return files
}

// requireRefused requires one sentence with the path, the cause and advice, and no change.
func requireRefused(t testing.TB, path, cause string) {
	t.Helper()
	before := fingerprint(t, path)
	_, err := Open(path)
	require.ErrorContains(t, err, "data directory "+path+" ")
	require.ErrorContains(t, err, cause)
	require.Regexp(t, `^[^\n;]+; [^\n;]+$`, err.Error())
	require.Equal(t, before, fingerprint(t, path))
}
