// Package inspect makes each member of a server, leader or not, give its own
// figures. The metrics and the health checks are made from them.
package inspect

import (
	"context"

	"shardkv/internal/ext"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// Extension returns the extension for host.
func Extension(host ext.Host) ext.Extension {
	return ext.Extension{Serve: func(next rpc.Handler) rpc.Handler {
		return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
			if _, isInspect := request.(*protocol.Inspect); !isInspect {
				return next(ctx, request)
			}
			report := host.Report()
			stats := &protocol.MemberStats{
				Name: host.Name(), Health: report.Health, Config: report.Sender.Version.Number,
				Serving: host.Serving(), Keys: report.Keys, Evictions: report.Evictions,
			}
			host.View(func(s ext.State) { stats.Bytes = uint64(s.Store().Stats().Bytes) })
			return stats, nil
		}
	}}
}
