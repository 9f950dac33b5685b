//go:build !race

package socket

import "net"

// Tune returns a connection that behaves like conn, except that it allows only one
// Read and one Write at a time. It returns conn itself unless that is plain TCP.
func Tune(conn net.Conn) net.Conn { return newSocket(conn) }
