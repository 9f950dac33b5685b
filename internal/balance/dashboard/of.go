package dashboard

import "shardkv/internal/balance/balancer"

// Of returns the Dashboard of the controller that b works for.
func Of(b *balancer.Balancer, options Options) *Dashboard {
	if b.Dynamic {
		options.Decisions = b.Decisions
	}
	return New(options)
}
