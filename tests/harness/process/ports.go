package process

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

// The system picks no port in this range by itself, so a dead member's stays free.
const firstPort, portCount = 20000, 12000

// FreeAddress returns a loopback address for a program that must be told its
// port in advance. It is this test's until the test ends.
func FreeAddress(t testing.TB) string {
	t.Helper()
	return fmt.Sprint("127.0.0.1:", FreePorts(t, 1))
}

// FreePorts returns the first of n consecutive loopback ports, as "kvctl up"
// needs. Like FreeAddress's, they are this test's until it ends.
func FreePorts(t testing.TB, n int) int {
	t.Helper()
	for range 100 {
		first, claimed := firstPort+rand.IntN(portCount-n), 0
		for claimed < n && claimPort(t, first+claimed) {
			claimed++
		}
		if claimed == n {
			return first
		}
	}
	require.FailNow(t, "no run of ports is free")
	return 0
}

func claimPort(t testing.TB, port int) bool {
	addr := fmt.Sprint("127.0.0.1:", port)
	// The UDP port of the same number is the claim that other tests respect.
	claim, err := net.ListenPacket("udp", addr)
	if err != nil {
		return false
	}
	t.Cleanup(func() { claim.Close() })
	listener, err := net.Listen("tcp", addr)
	return err == nil && listener.Close() == nil
}
