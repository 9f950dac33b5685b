package up

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func readText(t *testing.T, dir string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, manifestName))
	require.NoError(t, err)
	return string(data)
}

// The fixture is what users have on their disks: never change it.
func TestManifestOfVersion1(t *testing.T) {
	m, err := readManifest("testdata")
	require.NoError(t, err)
	want := plan(Options{Port: 13100, Servers: 1, Replicas: 3, DataDir: "dir"})
	require.Equal(t, &manifest{Version: 1, Ready: true, Layout: want}, m)
	assert.Equal(t, "shard-a-2", m.Servers[0].directory(1))

	dir, err := openDirectory(t.TempDir())
	require.NoError(t, err)
	defer dir.Close()
	require.NoError(t, m.write(dir))
	assert.Equal(t, readText(t, "testdata"), readText(t, dir.Name()))
}

func TestBadManifestIsRefused(t *testing.T) {
	good := readText(t, "testdata")
	for text, want := range map[string]string{
		"":                               "is damaged",
		good[:len(good)/2]:               "is damaged",
		"{}":                             "is damaged",
		`{"version": 2, "servers": "?"}`: "use a newer kvctl",
		strings.Replace(good, "13104", "13103", 1):     "wrong or repeated",
		strings.Replace(good, "13104", "port", 1):      "wrong or repeated",
		strings.Replace(good, "shard-a", "../away", 1): "wrong name or size",
	} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, manifestName), []byte(text), 0o600))
		_, err := readManifest(dir)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestNamesGoOnPastZ(t *testing.T) {
	for i, want := range map[int]string{0: "a", 25: "z", 26: "aa", 27: "ab", 701: "zz", 702: "aaa"} {
		assert.Equal(t, want, letters(i))
	}
}
