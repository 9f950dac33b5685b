package wal

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRefusesADirectoryInUse(t *testing.T) {
	path, want := used(t)
	d := open(t, path)
	requireRefused(t, path, "is in use")
	requireRefused(t, path, "is in use") // The first refusal did not release the lock.
	require.Equal(t, want, load(t, reopen(t, d)))
}

func TestRefusesAChangedFile(t *testing.T) {
	for _, test := range []struct {
		name, file string
		content    []byte // nil removes the file
		cause      string
	}{
		{"newer format", formatName, []byte("shardkv data directory, format 4\nmore\n"), "has format 4"},
		{"an unreleased build's log", "log.db", []byte("x"), "before the first release"},
		{"garbled format", formatName, []byte("shardkv data directory, format one\n"), "names no format"},
		{"empty format", formatName, []byte{}, "names no format"},
		{"no format", formatName, nil, "no FORMAT file"},
		{"no first segment", firstSegment, nil, "of the log is missing"},
		{"empty segment", firstSegment, []byte{}, firstSegment + " is truncated"},
		{"zeroed segment", firstSegment, make([]byte, 8*pageSize), "sector 0 of " + firstSegment},
		{"no snapshot", snapshotName(10), nil, snapshotName(10) + " is missing"},
	} {
		t.Run(test.name, func(t *testing.T) {
			path, _ := used(t)
			writeFile(t, path, "snapshot-1.tmp", nil)
			if test.content == nil {
				require.NoError(t, os.Remove(filepath.Join(path, test.file)))
			} else {
				writeFile(t, path, test.file, test.content)
			}
			requireRefused(t, path, test.cause)
		})
	}
}

func TestRefusesADirectoryWithNoLog(t *testing.T) {
	d := open(t, t.TempDir())
	require.NoError(t, d.Close())
	require.NoError(t, os.Remove(d.file(firstSegment)))
	requireRefused(t, d.path, "its log is missing")
}

func TestRefusesSomebodyElsesFiles(t *testing.T) {
	path := t.TempDir()
	writeFile(t, path, "thesis.tex", []byte("years of work"))
	requireRefused(t, path, `is not empty and not shardkv's: it holds "thesis.tex"`)
	requireRefused(t, filepath.Join(path, "thesis.tex"), "not a directory")
}

func TestReadingWritesNothing(t *testing.T) {
	path, want := used(t)
	writeFile(t, path, "snapshot-1.tmp", nil)
	before := fingerprint(t, path)
	d := open(t, path)
	require.Equal(t, want, load(t, d))
	require.Equal(t, "ten", readSnapshot(t, d, 10))
	require.NoError(t, d.Close())
	require.Equal(t, before, fingerprint(t, path))
}
