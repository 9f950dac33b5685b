package experiment

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// burstTime is how much of its unused rate a server may save up.
const burstTime = 20 * time.Millisecond

// serveAt makes a server's reads and writes queue for their turn, and counts
// those that it answers. One that is turned away has used a turn all the same.
func serveAt(perSecond int, served *atomic.Uint64) rpc.Middleware {
	turns := rate.NewLimiter(rate.Limit(perSecond), max(1, int(float64(perSecond)*burstTime.Seconds())))
	return func(next rpc.Handler) rpc.Handler {
		return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
			switch request.(type) {
			case *protocol.Read, *protocol.Write:
				calls := protocol.Calls(request)
				for range calls {
					if err := turns.Wait(ctx); err != nil {
						return nil, err
					}
				}
				reply, err := next(ctx, request)
				if err == nil {
					served.Add(uint64(calls))
				}
				return reply, err
			}
			return next(ctx, request)
		}
	}
}

// countMoves counts the moves that a controller opens.
func countMoves(moves *atomic.Uint64) rpc.Middleware {
	return func(next rpc.Handler) rpc.Handler {
		return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
			reply, err := next(ctx, request)
			if _, begin := request.(*protocol.Begin); begin && err == nil {
				moves.Add(1)
			}
			return reply, err
		}
	}
}

// Counts are what a trial's cluster did in some length of time.
type Counts struct {
	Length time.Duration
	Served []uint64 // reads and writes, by server
	Moves  uint64
}

// Since returns what came after the earlier counts of the same trial.
func (c Counts) Since(earlier Counts) Counts {
	served := slices.Clone(c.Served)
	for i := range served {
		served[i] -= earlier.Served[i]
	}
	return Counts{c.Length - earlier.Length, served, c.Moves - earlier.Moves}
}

// Throughput is the requests a second of all servers together.
func (c Counts) Throughput() float64 { return c.total() / c.Length.Seconds() }

// Imbalance is the busiest server's requests over the mean: 1 for a perfect
// split, and NaN if there were none.
func (c Counts) Imbalance() float64 {
	return float64(slices.Max(c.Served)) * float64(len(c.Served)) / c.total()
}

func (c Counts) total() (sum float64) {
	for _, served := range c.Served {
		sum += float64(served)
	}
	return sum
}
