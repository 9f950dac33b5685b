// Package socket makes the small reads and writes of a TCP connection cheaper.
//
// Go prepares for every system call to block: it wakes its monitor thread, which
// then looks every 20 µs for a processor to take back. A program that is idle
// between requests pays for that with each request. But Go's sockets never block
// in the kernel, so on Linux this package calls the kernel without that notice.
package socket

// A Socket is what Tune returns, where it can do anything.
type Socket interface {
	// HungUp reports whether the peer has closed the connection, and nothing is left
	// to read. It does not wait, and must not run at the same time as a Read.
	HungUp() bool
}
