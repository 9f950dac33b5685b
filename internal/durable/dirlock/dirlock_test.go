//go:build unix

package dirlock

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADirectoryHasOneHolderAtATime(t *testing.T) {
	path := t.TempDir()
	open := func() *os.File {
		dir, err := os.Open(path)
		require.NoError(t, err)
		t.Cleanup(func() { dir.Close() })
		return dir
	}
	first, second := open(), open()
	require.NoError(t, Lock(first))
	assert.ErrorIs(t, Lock(second), ErrInUse)
	require.NoError(t, Unlock(first))
	assert.NoError(t, Lock(second))
}
