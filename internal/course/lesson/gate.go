package lesson

import (
	"context"
	"slices"
	"sync"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// A gate keeps messages of one kind from a program until it is opened, as a slow
// network might. That is how a lesson stops a move in one of its phases.
type gate[M protocol.Message] struct {
	opened  chan struct{}
	arrived list[M]
}

func newGate[M protocol.Message]() *gate[M] { return &gate[M]{opened: make(chan struct{})} }

func (g *gate[M]) middleware(next rpc.Handler) rpc.Handler {
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		if message, held := request.(M); held {
			g.arrived.add(message)
			select {
			case <-g.opened:
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		return next(ctx, request)
	}
}

func (g *gate[M]) reached() bool { return len(g.arrived.all()) > 0 }
func (g *gate[M]) open()         { close(g.opened) }

// A list is written by servers and read by the lesson.
type list[T any] struct {
	mu    sync.Mutex
	items []T
}

func (l *list[T]) add(item T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, item)
}

func (l *list[T]) all() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.items)
}
