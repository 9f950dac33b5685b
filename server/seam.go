package server

import (
	"context"
	"iter"

	"shardkv/internal/ext"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/replica"
	"shardkv/internal/store"
	"shardkv/net"
)

// This file shows the server to its extensions. Package ext says what each
// method does. A reader of the core may skip both.

// host is the Server as an ext.Host.
type host struct{ s *Server }

var _ ext.Host = host{}

func (h host) Name() string           { return h.s.name }
func (h host) Addr() string           { return h.s.address }
func (h host) Log() replica.Log       { return h.s.log }
func (h host) Serving() bool          { return h.s.isServing() }
func (h host) Report() *protocol.Poll { return h.s.report() }

func (h host) CallController(ctx context.Context, request protocol.Message) (protocol.Message, error) {
	return h.s.callController(ctx, request)
}

func (h host) View(look func(ext.State)) {
	h.s.machine.view(func(s *state) { look(lockedState{s}) })
}

func (s *Server) showTo(network net.Network) {
	if observer, observes := network.(ext.Observer); observes {
		observer.ObserveServer(s.address, host{s}.View)
	}
}

func (h host) ServeView(ctx context.Context, callerConfig uint64, look func(ext.State) (protocol.Message, error)) (protocol.Message, error) {
	return h.s.serveData(ctx, "read", callerConfig, false, func() (reply protocol.Message, err error) {
		if err := h.s.log.Confirm(ctx); err != nil {
			return nil, err
		}
		h.View(func(s ext.State) {
			// A command that the store has failed may be half applied.
			if err = h.s.machine.broken; err == nil {
				reply, err = look(s)
			}
		})
		return reply, err
	})
}

func (h host) ServeWrite(ctx context.Context, callerConfig uint64, command protocol.Message, like *protocol.Write) (protocol.Message, error) {
	return h.s.serveData(ctx, "write", callerConfig, false, func() (protocol.Message, error) {
		claims, err := h.s.throttle.admit(ctx, like, true)
		if err != nil {
			return nil, err
		}
		defer h.s.throttle.finish(claims, nil)
		return h.s.log.Propose(ctx, command)
	})
}

func (h host) ServeNow(ctx context.Context, request protocol.Message, calls int) (reply protocol.Message, err error) {
	s, ours := h.s, h.s.machine.configNumber()
	switch r := request.(type) {
	case *protocol.Read:
		if err = s.compareConfigs(ctx, ours, r.Config, false); err == nil {
			reply, err = s.read(ctx, r)
		}
	case *protocol.Write:
		if err = s.compareConfigs(ctx, ours, r.Config, false); err == nil {
			reply, err = s.write(ctx, r, false)
		}
	default:
		err = protocol.Refuse(protocol.Invalid, "%T is neither a read nor a write", request)
	}
	if err == nil {
		s.requests.Add(uint64(calls))
	}
	return reply, err
}

// lockedState is the state as an ext.State, and during a command as an ext.Tx.
type lockedState struct{ s *state }

func (l lockedState) ID() uint64                       { return l.s.id }
func (l lockedState) Config() *protocol.Assignment     { return &l.s.config }
func (l lockedState) ChangedIn() uint64                { return l.s.changedIn }
func (l lockedState) Store() store.Source              { return l.s.store }
func (l lockedState) KeyCount() int                    { return l.s.keyCount() }
func (l lockedState) Collecting() bool                 { return l.s.orphaned.Len() > 0 }
func (l lockedState) CheckServed(keys ...string) error { return l.s.checkServed(keys) }
func (l lockedState) HeldSpans() []keyspace.Span       { return l.s.heldSpans() }
func (l lockedState) Received() []protocol.OpenMove    { return l.s.received() }

func (l lockedState) Held(window keyspace.Span) iter.Seq[keyspace.Span] {
	return func(yield func(keyspace.Span) bool) {
		for span := range l.s.holdings.Within(window) {
			if !yield(span) {
				return
			}
		}
	}
}

func (l lockedState) Frozen(window keyspace.Span) iter.Seq2[keyspace.Span, uint64] {
	return l.s.frozen.Within(window)
}

func (l lockedState) Get(id protocol.RowID) (protocol.Row, bool) { return l.s.batch.Get(id) }

func (l lockedState) Put(row protocol.Row) (protocol.Row, bool) {
	l.s.noteChange(row.ID(), 0)
	return l.s.batch.Put(row)
}

func (l lockedState) Delete(id protocol.RowID) {
	l.s.noteChange(id, 0)
	l.s.batch.Delete(id)
}

func (l lockedState) WriteOnce(w *protocol.Write, keys []string) (protocol.Results, error) {
	return l.s.writeOnce(w, keys)
}

func (l lockedState) Remember(id protocol.RequestID, key string, result protocol.Result) {
	record := protocol.DedupRecord{RequestID: id, Lifetime: dedupLifetime, Keys: []string{key}, Results: []protocol.Result{result}}
	l.s.dedup.merge(record, protocol.OwnRecord)
	l.s.noteChange(protocol.RowID{Key: key}, id.Caller)
}

func (l lockedState) Recall(id protocol.RequestID, key string) (protocol.Result, bool, error) {
	earlier, _, err := l.s.dedup.find(id)
	result, found := earlier[key]
	return result, found, err
}
