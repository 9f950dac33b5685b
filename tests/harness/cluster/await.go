package cluster

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Await waits for condition. Unlike require.Eventually it asks on the test's own
// goroutine, so condition may fail the test.
func Await(t testing.TB, what string, condition func() bool) {
	t.Helper()
	deadline := time.Now().Add(Timeout)
	for !condition() {
		require.True(t, time.Now().Before(deadline), "gave up waiting for %s", what)
		<-time.After(2 * time.Millisecond)
	}
}
