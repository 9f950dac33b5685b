package shardcontroller

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"shardkv/internal/ext/room"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// This file opens a move only if its receiver has room for it. Like presence, all
// that it knows comes from what the servers have said lately, and none of it is logged.
// If it is wrong, the receiver refuses the chunks that do not fit.

// A rooms is locked before the state, and never after it.
type rooms struct {
	controller *Controller

	mu       sync.Mutex
	promised map[string]map[string]promise // by receiver, and then by sender
	waiting  map[link]uint64               // the size of each move that does not fit
}

type link struct{ from, to string }

// A promise is room that a move may take, and that the receiver's polls may not show yet.
type promise struct {
	bytes   uint64
	opening bool // Its Begin has yet to be answered.
}

func newRooms(c *Controller) *rooms {
	return &rooms{controller: c, promised: map[string]map[string]promise{}, waiting: map[link]uint64{}}
}

func (r *rooms) serve(next rpc.Handler) rpc.Handler {
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		switch m := request.(type) {
		case *protocol.Begin:
			return r.begin(ctx, m, next)
		case *protocol.Poll:
			defer r.endPromises(m.Sender.Group.Name)
		}
		reply, err := next(ctx, request)
		if status := protocol.StatusIn(reply); status != nil && err == nil {
			r.explain(status)
		}
		return reply, err
	}
}

func (r *rooms) begin(ctx context.Context, m *protocol.Begin, next rpc.Handler) (protocol.Message, error) {
	t := term{r.controller, r.controller.presence.Load()}
	if t.presence == nil {
		return next(ctx, m)
	}
	l := link{m.Sender.Group.Name, m.To}
	if err := r.promise(t, l, m); err != nil {
		return nil, err
	}
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if p, made := r.promised[l.to][l.from]; made {
			r.promised[l.to][l.from] = promise{bytes: p.bytes}
		}
	}()
	return next(ctx, &protocol.Begin{Sender: m.Sender, To: m.To}) // The log has no use for the size.
}

// promise sets room aside for a move. Both of its refusals tell the sender to wait
// for its turn, so a sender that is stopping stays up.
func (r *rooms) promise(t term, l link, m *protocol.Begin) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	figures, up := t.figuresOf(l.to)
	if up && figures.Limit != protocol.NoLimit && m.Bytes > figures.Room {
		if m.Measured {
			r.waiting[l] = m.Bytes
		}
		return protocol.Refuse(protocol.Frozen, "%s%s", protocol.NoRoom, lacksRoom(l.to, m.Bytes, figures.Limit))
	}
	delete(r.waiting, l)
	if !up || figures.Limit == protocol.NoLimit || m.Bytes == 0 {
		return nil
	}
	delete(r.promised[l.to], l.from) // A sender has one move to a receiver at a time.
	if m.Bytes > r.unpromised(l.to, figures) {
		return errMovesAhead
	}
	if r.promised[l.to] == nil {
		r.promised[l.to] = map[string]promise{}
	}
	r.promised[l.to][l.from] = promise{bytes: m.Bytes, opening: true}
	return nil
}

func (t term) figuresOf(name string) (figures protocol.Figures, up bool) {
	known, _ := t.server(name)
	poll, up := t.presence.last(known.Group)
	return poll.Figures, up
}

func (r *rooms) unpromised(name string, figures protocol.Figures) uint64 {
	left := figures.Room
	for _, p := range r.promised[name] {
		left -= min(left, p.bytes)
	}
	return left
}

// endPromises follows a receiver's poll, whose figures show the moves that have closed.
func (r *rooms) endPromises(receiver string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	promises := r.promised[receiver]
	if promises == nil {
		return
	}
	open := read(r.controller.state, func(s *state) []protocol.OpenMove { return s.movesOf(receiver) })
	maps.DeleteFunc(promises, func(sender string, p promise) bool {
		return !p.opening && !slices.ContainsFunc(open, func(move protocol.OpenMove) bool { return move.From.Name == sender })
	})
	if len(promises) == 0 {
		delete(r.promised, receiver)
	}
}

// tidy sends the drain of a stopping server elsewhere, if it does not fit where it was going.
func (r *rooms) tidy(ctx context.Context, t term) {
	if redirect := r.findRedirect(t); redirect != nil {
		_, _ = t.propose(ctx, redirect) // If it still matters, the next round tries again.
	}
}

// findRedirect also forgets the moves that are no longer due.
func (r *rooms) findRedirect(t term) *protocol.Redirect {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.waiting, func(l link, _ uint64) bool {
		return !slices.Contains(read(t.state, func(s *state) []string { return s.owedBy(l.from) }), l.to)
	})
	for l, bytes := range r.waiting {
		sender, _ := t.server(l.from)
		poll, _ := t.presence.last(sender.Group)
		if sender.joined || !sender.leftByItself && !poll.Exiting {
			continue
		}
		for _, name := range read(t.state, (*state).memberNames) {
			figures, up := t.figuresOf(name)
			_, isTooSmall := r.waiting[link{l.from, name}]
			if up && !isTooSmall && (figures.Limit == protocol.NoLimit || bytes <= r.unpromised(name, figures)) {
				return &protocol.Redirect{Server: l.from, Successor: name, Down: []string{l.to}}
			}
		}
	}
	return nil
}

// explain adds to status which moves wait for room, and which servers have next to none.
func (r *rooms) explain(status *protocol.Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	limits := map[string]protocol.Limit{}
	for _, server := range status.Servers {
		f := server.Figures
		limits[server.Name] = f.Limit
		if server.State != "down" && f.Limit != protocol.NoLimit && f.Room <= f.Bytes/20 {
			status.Warnings = append(status.Warnings, fmt.Sprintf("%s is full or nearly so, and refuses writes that do not fit; %s", server.Name, room.Remedy(f.Limit)))
		}
	}
	for l, bytes := range r.waiting {
		ending := fmt.Sprintf(" to move from %s to %s", l.from, l.to)
		for i, sentence := range status.Pending {
			if strings.HasSuffix(sentence, ending) {
				status.Pending[i] += "; " + lacksRoom(l.to, bytes, limits[l.to])
			}
		}
	}
}

func lacksRoom(receiver string, bytes uint64, limit protocol.Limit) string {
	lacking := "memory"
	if limit == protocol.DiskLimit {
		lacking = "disk space"
	}
	return fmt.Sprintf("%s has no room for %s: give it more %s, delete keys, or move the range to a server with room", receiver, room.Size(bytes), lacking)
}
