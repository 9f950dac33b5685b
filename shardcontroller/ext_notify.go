package shardcontroller

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// This file saves a move the wait for its sender's next poll. After an operator's
// command, the controller asks the servers that have something to send to poll at
// once. Nothing depends on such a notice: it has no content, and may be lost.

const (
	// Only a few moves can begin at once, so the other senders lose nothing by waiting.
	maxNotices    = 8
	noticeTimeout = 100 * time.Millisecond
)

func (c *Controller) notifySenders(next rpc.Handler) rpc.Handler {
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		reply, err := next(ctx, request)
		switch request.(type) {
		case *protocol.Join, *protocol.Leave, *protocol.Move, *protocol.Balance, *protocol.Rebalance:
			changed, succeeded := reply.(*protocol.Changed)
			if t := (term{c, c.presence.Load()}); succeeded && t.presence != nil {
				c.running.Go(func() { c.notify(t.sendersBehind(changed.Number)) })
			}
		}
		return reply, err
	}
}

// sendersBehind returns the addresses of a few servers that a config has given keys to send.
func (t term) sendersBehind(number uint64) (addresses []string) {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	for _, name := range slices.Sorted(maps.Keys(t.state.misplaced.byServer)) {
		known := t.state.servers[name]
		poll, up := t.presence.last(known.Group)
		// Whoever has asked for slow polls wants to see what happens between them.
		pollsSlowly := time.Duration(poll.IntervalMillis)*time.Millisecond > protocol.DefaultPollInterval
		if up && poll.Health.Leader != "" && !pollsSlowly && known.changed >= number && len(addresses) < maxNotices {
			addresses = append(addresses, poll.Health.Leader)
		}
	}
	return addresses
}

func (c *Controller) notify(addresses []string) {
	ctx, cancel := context.WithTimeout(context.Background(), noticeTimeout)
	defer cancel()
	pool := rpc.NewPool(c.network)
	defer pool.Close()
	var calls sync.WaitGroup
	for _, address := range addresses {
		calls.Go(func() { _, _ = pool.CallAddress(ctx, address, &protocol.Notify{}) })
	}
	calls.Wait()
}
