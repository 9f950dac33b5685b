// Package inspect makes each member of a server, leader or not, give its own
// figures. The metrics and the health checks are made from them.
package inspect

import (
	"context"

	"shardkv/internal/ext"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// Extension returns the extension for host. It also adds the figures of transactions to each poll.
func Extension(host ext.Host, transactions func() (locks, conflicts, aborts uint64), addRoom func(*protocol.Figures)) ext.Extension {
	addFigures := func(poll *protocol.Poll) {
		poll.Figures.Locks, poll.Figures.Conflicts, poll.Figures.Aborts = transactions()
	}
	return ext.Extension{Report: addFigures, Serve: func(next rpc.Handler) rpc.Handler {
		return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
			if _, isInspect := request.(*protocol.Inspect); !isInspect {
				return next(ctx, request)
			}
			report := host.Report()
			stats := &protocol.MemberStats{
				Name: host.Name(), Health: report.Health, Config: report.Sender.Version.Number,
				Serving: host.Serving(), Keys: report.Keys, Evictions: report.Evictions, Figures: report.Figures,
			}
			addRoom(&stats.Figures) // Before the upgrade, a poll has none of these.
			stats.Bytes = stats.Figures.Bytes
			return stats, nil
		}
	}}
}
