package cli

// The core has no TLS. This file keeps its programs from being opened to other
// machines by accident.

import (
	"fmt"

	"shardkv/internal/rpc"
)

// Insecure defines --insecure.
func (f *Flags) Insecure() *bool {
	return f.Bool("insecure", false, "listen beyond loopback: whoever can connect can read and change everything")
}

// CheckListen refuses to listen beyond loopback without --insecure.
func CheckListen(listen string, insecure bool) error {
	if insecure || rpc.IsLoopback(listen) {
		return nil
	}
	return UsageError(fmt.Sprintf("listening on %s would let other machines read and change everything; "+
		"give --insecure if you trust the whole network", listen))
}
