package dashboard

import "shardkv/internal/balance/balancer"

// Of returns the Dashboard of the controller that b works for.
func Of(b *balancer.Balancer, listen string) *Dashboard {
	options := Options{Listen: listen}
	if b.Dynamic {
		options.Decisions = b.Decisions
	}
	return New(options)
}
