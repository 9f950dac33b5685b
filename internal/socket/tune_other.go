//go:build !linux || race

package socket

import "net"

// Tune returns conn as it is. The race detector must see the ordinary system
// calls, since they tell it that a write came before the read of its bytes.
func Tune(conn net.Conn) net.Conn { return conn }
