package shardcontroller

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/trigger"
)

// This file saves a move the wait for its sender's next poll. After an operator's
// command, the controller asks the servers that have something to send to poll at
// once. Nothing depends on such a notice: it has no content, and may be lost.

const (
	// Only a few moves can begin at once, so the other senders lose nothing by waiting.
	maxNotices    = 8
	noticeTimeout = 100 * time.Millisecond
)

type notifier struct{ due *trigger.Trigger }

func (n notifier) serve(next rpc.Handler) rpc.Handler {
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		switch request.(type) {
		case *protocol.Join, *protocol.Leave, *protocol.Move, *protocol.Balance, *protocol.Rebalance:
			defer n.due.Pull()
		}
		return next(ctx, request)
	}
}

func (n notifier) lead(ctx context.Context, t term) {
	n.due.Serve(ctx, nil, func(ctx context.Context) error {
		t.notify(ctx, t.sendersBehind())
		return nil
	})
}

// sendersBehind returns the addresses of a few servers that have keys to send, and an old config.
func (t term) sendersBehind() (addresses []string) {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	for _, name := range slices.Sorted(maps.Keys(t.state.misplaced.byServer)) {
		known := t.state.servers[name]
		poll, up := t.presence.last(known.Group)
		// Whoever has asked for slow polls wants to see what happens between them.
		pollsSlowly := time.Duration(poll.IntervalMillis)*time.Millisecond > protocol.DefaultPollInterval
		if up && poll.Health.Leader != "" && !pollsSlowly && known.changed > poll.Sender.Version.Number && len(addresses) < maxNotices {
			addresses = append(addresses, poll.Health.Leader)
		}
	}
	return addresses
}

func (t term) notify(ctx context.Context, addresses []string) {
	ctx, cancel := context.WithTimeout(ctx, noticeTimeout)
	defer cancel()
	pool := rpc.NewPool(t.network)
	defer pool.Close()
	var calls sync.WaitGroup
	for _, address := range addresses {
		calls.Go(func() { _, _ = pool.CallAddress(ctx, address, &protocol.Notify{}) })
	}
	calls.Wait()
}
