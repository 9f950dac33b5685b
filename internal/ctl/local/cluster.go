// Package local runs servers inside this process, so that they can be killed and
// started again as if each were a process of its own.
package local

import "shardkv/net"

// A Cluster is the servers that run here, and the way to their controller.
type Cluster struct {
	Controller []string    // its members' addresses
	Network    net.Network // on which a client dials; TCP if nil
	Members    []*Member
}
