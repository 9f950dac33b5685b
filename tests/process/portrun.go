package process

import (
	"fmt"
	"net"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
)

// FreePorts returns the first of n consecutive loopback ports, as "kvctl up"
// needs. Like FreeAddress's, they are this test's until it ends.
func FreePorts(t testing.TB, n int) int {
	t.Helper()
	for range 100 {
		first := int(netip.MustParseAddrPort(FreeAddress(t)).Port())
		claimed := 1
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
	claim, err := net.ListenPacket("udp", addr)
	if err != nil {
		return false
	}
	t.Cleanup(func() { claim.Close() })
	listener, err := net.Listen("tcp", addr)
	return err == nil && listener.Close() == nil
}
