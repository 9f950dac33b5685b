package release

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAReleasedClientUnderstandsAFullServer(t *testing.T) {
	m := newGroup(t, "", "server", 1).members[0]
	m.start(t, released)
	m.AwaitReady()
	m.stop(t)

	m.start(t, current, "--max-memory", "64KiB")
	refusal := released.fail(t, "simple_client", m.AwaitReady(), "put", "key", strings.Repeat("x", 64<<10))
	require.Contains(t, refusal, "has reached its memory limit")
	m.stop(t)
	require.Equal(t, 1, m.format(t))
}
