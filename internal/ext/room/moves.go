package room

import (
	"context"
	"errors"
	"fmt"
	"time"

	"shardkv/common"
	"shardkv/internal/ext"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/store"
)

// This file tells the controller how large a move is before it begins. The controller
// opens it only if it fits: see shardcontroller/ext_room.go.
//
// Measuring a move means visiting its rows, unless the store can estimate them. So
// the sender first asks for room for all that it stores, and measures only if that
// is refused.

// A move that waits is measured again after a second, or after this many times as
// long as the last measurement took.
const measuringPause = 20

type moveSize struct {
	bytes     uint64
	changedIn uint64 // the sender's config when it was measured
	goodUntil time.Time
	leaving   bool // the sender was out of the cluster when the move was last refused
}

func (g *Guard) sizeMoves(next rpc.Handler) rpc.Handler {
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		begin, isBegin := request.(*protocol.Begin)
		if !isBegin || g.options.Version() == protocol.Version1 {
			return next(ctx, request)
		}
		ask := func(bytes uint64, measured bool) (protocol.Message, error) {
			return next(ctx, &protocol.Begin{Sender: begin.Sender, To: begin.To, Bytes: bytes, Measured: measured})
		}
		var all, changedIn uint64
		var leaving bool
		g.host.View(func(s ext.State) { all, changedIn, leaving = uint64(g.stored(s)), s.ChangedIn(), !s.Config().Joined })
		g.mu.Lock()
		size, hasWaited := g.moves[begin.To]
		g.mu.Unlock()
		// A server that cannot stop must say why, even if it warned of an earlier move long ago.
		isNews := !hasWaited || leaving && !size.leaving

		reply, err := ask(all, false)
		if errors.Is(err, common.ErrFull) {
			if size.changedIn != changedIn || time.Now().After(size.goodUntil) {
				if size, err = g.measure(ctx, next, begin.To); err != nil {
					return nil, err
				}
			}
			reply, err = ask(size.bytes, true)
		}

		g.mu.Lock()
		defer g.mu.Unlock()
		if err == nil {
			delete(g.moves, begin.To)
		} else if errors.Is(err, common.ErrFull) {
			size.leaving = leaving
			g.moves[begin.To] = size
			if isNews {
				g.options.Logger.Warn(fmt.Sprintf("the move to %s waits, and this server stays up to serve its keys: %v", begin.To, err), "event", "move-waits")
			}
		}
		return reply, err
	}
}

// measure returns the size of what this server holds and owner owns.
func (g *Guard) measure(ctx context.Context, controller rpc.Handler, owner string) (size moveSize, err error) {
	config, err := protocol.Expect[*protocol.Config](controller(ctx, &protocol.Query{}))
	if err != nil {
		return size, err
	}
	began := time.Now()
	var spans []keyspace.Span
	var rows store.Snapshot
	var estimator store.Estimator
	g.host.View(func(s ext.State) {
		rows, size.changedIn = s.Store().Snapshot(), s.ChangedIn()
		estimator, _ = s.Store().(store.Estimator)
		for _, shard := range config.Shards {
			if config.Groups[shard.Group].Name == owner {
				for span := range s.Held(shard.Span) {
					spans = append(spans, span)
				}
			}
		}
	})
	defer rows.Close()
	for _, span := range spans {
		bytes, err := g.measureSpan(rows, estimator, span)
		if err != nil {
			return size, err
		}
		size.bytes += uint64(bytes)
	}
	size.goodUntil = time.Now().Add(max(time.Second, measuringPause*time.Since(began)))
	return size, nil
}

// measureSpan visits the rows only if there is no estimator, or if that finds them few.
func (g *Guard) measureSpan(rows store.Reader, estimator store.Estimator, span keyspace.Span) (bytes int64, err error) {
	if estimator != nil {
		parts, err := estimator.Estimate(span)
		for _, part := range parts {
			bytes += g.cost(part.Keys, part.Bytes)
		}
		if err != nil || parts != nil {
			return bytes, err
		}
	}
	for row, err := range rows.Rows(span) {
		if err != nil {
			return 0, err
		}
		bytes += g.cost(1, row.Size())
	}
	return bytes, nil
}
