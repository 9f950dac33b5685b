package checkout

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMissingHistoryIsExplained(t *testing.T) {
	root := t.TempDir()
	if _, err := exec.LookPath("git"); err == nil {
		require.NoError(t, exec.Command("git", "init", root).Run())
	}
	_, err := Programs(root)
	require.ErrorIs(t, err, ErrNoHistory)
	assert.ErrorContains(t, err, "git fetch --unshallow")

	_, err = Source(root)
	assert.ErrorIs(t, err, ErrNoHistory, "the first failure must not leave a cache behind")
}
