package shardcontroller

import (
	"context"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// nameCluster adds the cluster's ID to the log's list of members. Without it, a server
// that reached another cluster's controller would remember that one's addresses.
func (c *Controller) nameCluster(next rpc.Handler) rpc.Handler {
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		reply, err := next(ctx, request)
		if list, isList := reply.(*protocol.MemberList); isList {
			list.Cluster = c.introduce().Cluster
		}
		return reply, err
	}
}
