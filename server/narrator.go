package server

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/security/mtls"
)

// A narrator tells the log what happens, as a person would. Nothing depends on it.
type narrator struct {
	logger     *slog.Logger
	controller string

	mu       sync.Mutex
	trouble  string               // the event last logged about the controller
	arrivals map[uint64]time.Time // when each incoming move was first seen
}

func newNarrator(logger *slog.Logger, controller string) *narrator {
	return &narrator{logger: logger, controller: controller, arrivals: map[uint64]time.Time{}}
}

// contact logs how a call to the controller went, if that is a change.
func (n *narrator) contact(err error) {
	event, sentence := "", "the controller answers"
	switch {
	case err == nil:
	case protocol.Refused(err, protocol.WrongCluster), protocol.Refused(err, protocol.RolledBack):
		event, sentence = "stranger", fmt.Sprintf("%v. This server deletes nothing. Do not stop it: bring back the right controller, or copy its keys into a new cluster with kvctl rescue", err)
	case protocol.Refused(err, protocol.Expelled):
		event, sentence = "expelled", fmt.Sprintf("%v. This server serves nothing more, and deletes nothing; to use it again, start it empty", err)
	case protocol.Refused(err, protocol.Busy), protocol.Refused(err, protocol.NotLeader):
		event, sentence = "controller-busy", fmt.Sprintf("waiting for the controller at %s: %s", n.controller, rpc.Reason(err))
	case mtls.Distrusted(err):
		event, sentence = "distrust", fmt.Sprintf("waiting for the controller at %s: %s", n.controller, rpc.Reason(err))
	default:
		event, sentence = "controller-unreachable", fmt.Sprintf("waiting for the controller at %s: %s", n.controller, rpc.Reason(err))
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if event == n.trouble {
		return
	}
	if n.trouble = event; err == nil {
		n.logger.Info(sentence, "event", "controller-back")
	} else {
		n.logger.Warn(sentence, "event", event)
	}
}

// replayed logs a write that was answered from a receipt.
func (n *narrator) replayed(w *protocol.Write, from protocol.Replay) {
	switch from {
	case protocol.OwnRecord:
		n.logger.Debug(fmt.Sprintf("answered a retried write of %.80q from its receipt", w.Keys[0]), "event", "retry")
	case protocol.InheritedRecord:
		n.logger.Debug(fmt.Sprintf("answered a retried write of %.80q from a receipt that came with a move", w.Keys[0]), "event", "retry-inherited")
	}
}

// A view is what the narrator compares across an adoption.
type view struct {
	protocol.Assignment
	id     uint64
	staged map[uint64]int // keys, by incoming move
	lost   []keyspace.Span
}

func (s *state) view() view {
	s.mu.RLock()
	defer s.mu.RUnlock()
	v := view{Assignment: s.part, id: s.id, staged: map[uint64]int{}}
	for id, staged := range s.incoming {
		v.staged[id] = staged.keys
	}
	for span, h := range s.holdings.All() {
		if h.lost {
			v.lost = append(v.lost, span)
		}
	}
	return v
}

func (n *narrator) adopted(before, after view, exiting bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	var granted []keyspace.Span
	epochs := map[uint64]bool{}
	for _, h := range after.Holdings {
		if epochs[h.Epoch] = true; h.Granted && h.Epoch > before.Version.Number {
			granted = append(granted, h.Span)
		}
	}
	if len(granted) > 0 {
		n.logger.Info(fmt.Sprintf("now serving %s, starting empty", after.Placement.Summarize(granted)), "event", "granted")
	}
	if len(after.lost) > len(before.lost) {
		n.logger.Error(fmt.Sprintf("the keys of %s should be here and are not: they are lost", after.Placement.Summarize(after.lost)), "event", "loss")
	}
	n.tellArrivals(before, after, epochs)

	drained := func(v view) bool { return !v.Joined && len(v.Holdings) == 0 }
	stranded := func(v view) bool { return !v.Joined && len(v.Holdings) > 0 && len(v.Owed) == 0 }
	if drained(after) && !drained(before) {
		n.logger.Info("out of the cluster, and holding nothing", "event", "drained")
	}
	if stranded(after) && !stranded(before) && !exiting {
		n.logger.Warn("out of the cluster with nowhere to drain to: the keys stay here until their ranges are assigned again", "event", "stranded")
	}
}

func (n *narrator) tellArrivals(before, after view, epochs map[uint64]bool) {
	for _, move := range before.Moves {
		keys, incoming := before.staged[move.ID]
		if _, open := after.staged[move.ID]; open || !incoming {
			continue
		}
		spans, took := after.Placement.Summarize(move.Spans), time.Since(cmp.Or(n.arrivals[move.ID], time.Now()))
		delete(n.arrivals, move.ID)
		if epochs[move.ID] {
			n.logger.Info(fmt.Sprintf("move %d: received %s from %s: %s in %v", move.ID, spans, move.From.Name, count(keys, "key"), round(took)),
				"event", "move-received", "move", move.ID, "from", move.From.Name, "keys", keys, "seconds", took.Seconds())
		} else {
			n.logger.Info(fmt.Sprintf("move %d: aborted; dropping the %s of %s staged from %s", move.ID, count(keys, "key"), spans, move.From.Name),
				"event", "move-dropped", "move", move.ID, "from", move.From.Name, "keys", keys)
		}
	}
	for id := range after.staged {
		if _, known := n.arrivals[id]; !known {
			n.arrivals[id] = time.Now()
		}
	}
}

// tellOutcome logs how an outgoing move ended. failure is nil if the server got
// as far as asking to commit.
func (s *Server) tellOutcome(t *transfer, failure error) {
	move, spans := t.move, s.state.adopted().Placement.Summarize(t.move.Spans)
	took, frozen := time.Since(t.began), time.Since(t.frozenAt)
	figures := []any{"move", move.ID, "to", move.To.Name, "keys", t.keys, "changes", t.changes, "seconds", took.Seconds()}
	if !t.frozenAt.IsZero() {
		figures = append(figures, "frozen_seconds", frozen.Seconds())
	}
	tell := func(event, sentence string) { s.logger.Info(sentence, append([]any{"event", event}, figures...)...) }
	if !s.state.holds(move.Spans[0].Start) {
		changes := ""
		if t.changes > 0 {
			changes = fmt.Sprintf(" and %s made meanwhile", count(t.changes, "change"))
		}
		tell("move-sent", fmt.Sprintf("move %d: gave %s to %s: %s%s in %v, frozen for %v", move.ID, spans, move.To.Name,
			count(t.keys, "key"), changes, round(took), round(frozen)))
		return
	}
	event := "move-aborted"
	if failure == nil {
		event, failure = "commit-lost", errors.New("an abort reached the controller before the commit")
	}
	tell(event, fmt.Sprintf("move %d: aborted, so %s stays here: %s", move.ID, spans, strings.ReplaceAll(failure.Error(), "\n", "; ")))
}

func (s *state) holds(key string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	_, held := s.holdings.At(key)
	return held
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func round(d time.Duration) time.Duration {
	if d < 10*time.Millisecond {
		return d.Round(100 * time.Microsecond)
	}
	return d.Round(time.Millisecond)
}
