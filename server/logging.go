package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// An eventLog tells a person what the server does. Nothing else depends on it.
type eventLog struct {
	logger     *slog.Logger
	controller string

	mu        sync.Mutex
	trouble   string               // the event that was last logged about the controller
	firstSeen map[uint64]time.Time // by incoming move
}

func newEventLog(logger *slog.Logger, controller string) *eventLog {
	return &eventLog{logger: logger, controller: controller, firstSeen: map[uint64]time.Time{}}
}

// controllerCalled logs how a call to the controller went, if that is a change.
func (l *eventLog) controllerCalled(err error) {
	event, sentence := "", "the controller answers"
	if err != nil {
		event, sentence = l.describeTrouble(err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if event == l.trouble {
		return
	}
	l.trouble = event
	if err == nil {
		l.logger.Info(sentence, "event", "controller-back")
	} else {
		l.logger.Warn(sentence, "event", event)
	}
}

func (l *eventLog) describeTrouble(err error) (event, sentence string) {
	waiting := fmt.Sprintf("waiting for the controller at %s: %s", l.controller, rpc.Reason(err))
	switch {
	case protocol.Refused(err, protocol.WrongCluster), protocol.Refused(err, protocol.RolledBack):
		return "stranger", fmt.Sprintf("%v. This server deletes nothing. Do not stop it: bring back the right controller, or copy its keys into a new cluster with kvctl rescue", err)
	case protocol.Refused(err, protocol.Expelled):
		return "expelled", fmt.Sprintf("%v. This server serves nothing more, and deletes nothing; to use it again, start it empty", err)
	case protocol.Refused(err, protocol.Busy), protocol.Refused(err, protocol.NotLeader):
		return "controller-busy", waiting
	case rpc.IsUntrusted(err):
		return "distrust", waiting
	}
	return "controller-unreachable", waiting
}

// replayed logs a write that was answered from a deduplication record.
func (l *eventLog) replayed(w *protocol.Write, from protocol.Replay) {
	switch from {
	case protocol.OwnRecord:
		l.logger.Debug(fmt.Sprintf("answered a retried write of %.80q from its receipt", w.Keys[0]), "event", "retry")
	case protocol.InheritedRecord:
		l.logger.Debug(fmt.Sprintf("answered a retried write of %.80q from a receipt that came with a move", w.Keys[0]), "event", "retry-inherited")
	}
}

// A summary is what the log compares before and after a config is applied.
type summary struct {
	protocol.Assignment
	stagedKeys map[uint64]int // by incoming move
	lost       []keyspace.Span
}

func (m *machine) summary() (now summary) {
	m.view(func(s *state) {
		now = summary{Assignment: s.config, stagedKeys: map[uint64]int{}, lost: s.lostSpans()}
		for id, move := range s.incoming {
			now.stagedKeys[id] = move.keys
		}
	})
	return now
}

func (s summary) drained() bool  { return !s.Joined && len(s.Holdings) == 0 }
func (s summary) stranded() bool { return !s.Joined && len(s.Holdings) > 0 && len(s.Owed) == 0 }

// configApplied logs what a config has changed.
func (l *eventLog) configApplied(before, after summary, exiting bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var granted []keyspace.Span
	for _, h := range after.Holdings {
		if h.Granted && h.Epoch > before.Version.Number {
			granted = append(granted, h.Span)
		}
	}
	if len(granted) > 0 {
		l.logger.Info(fmt.Sprintf("now serving %s, starting empty", after.Placement.Summarize(granted)), "event", "granted")
	}
	if len(after.lost) > len(before.lost) {
		l.logger.Error(fmt.Sprintf("the keys of %s should be here and are not: they are lost", after.Placement.Summarize(after.lost)), "event", "loss")
	}
	l.incomingMovesChanged(before, after)
	if after.drained() && !before.drained() {
		l.logger.Info("out of the cluster, and holding nothing", "event", "drained")
	}
	if after.stranded() && !before.stranded() && !exiting {
		l.logger.Warn("out of the cluster with nowhere to drain to: the keys stay here until their ranges are assigned again", "event", "stranded")
	}
}

func (l *eventLog) incomingMovesChanged(before, after summary) {
	committed := map[uint64]bool{} // A holding that a move brought has the move's ID as its epoch.
	for _, h := range after.Holdings {
		committed[h.Epoch] = true
	}
	for _, move := range before.Moves {
		keys, wasIncoming := before.stagedKeys[move.ID]
		if _, stillOpen := after.stagedKeys[move.ID]; stillOpen || !wasIncoming {
			continue
		}
		spans := after.Placement.Summarize(move.Spans)
		took := time.Since(cmp.Or(l.firstSeen[move.ID], time.Now()))
		delete(l.firstSeen, move.ID)
		if committed[move.ID] {
			l.logger.Info(fmt.Sprintf("move %d: received %s from %s: %s in %v", move.ID, spans, move.From.Name, count(keys, "key"), round(took)),
				"event", "move-received", "move", move.ID, "from", move.From.Name, "keys", keys, "seconds", took.Seconds())
		} else {
			l.logger.Info(fmt.Sprintf("move %d: aborted; dropping the %s of %s staged from %s", move.ID, count(keys, "key"), spans, move.From.Name),
				"event", "move-dropped", "move", move.ID, "from", move.From.Name, "keys", keys)
		}
	}
	for id := range after.stagedKeys {
		if _, known := l.firstSeen[id]; !known {
			l.firstSeen[id] = time.Now()
		}
	}
}

// logOutcome logs how an outgoing move ended. failure is nil if the server got
// as far as asking to commit.
func (s *Server) logOutcome(t *transfer, failure error) {
	move := t.move
	var spans string
	var stillHeld bool
	s.machine.view(func(st *state) {
		spans, stillHeld = st.config.Placement.Summarize(move.Spans), st.holdings.Has(move.Spans[0].Start)
	})
	took, frozen := time.Since(t.began), time.Since(t.frozenAt)

	var event, sentence string
	if stillHeld {
		event = "move-aborted"
		if failure == nil {
			event, failure = "commit-lost", errors.New("an abort reached the controller before the commit")
		}
		sentence = fmt.Sprintf("move %d: aborted, so %s stays here: %s", move.ID, spans, strings.ReplaceAll(failure.Error(), "\n", "; "))
	} else {
		sent := count(t.keys, "key")
		if t.changes > 0 {
			sent += fmt.Sprintf(" and %s made meanwhile", count(t.changes, "change"))
		}
		event = "move-sent"
		sentence = fmt.Sprintf("move %d: gave %s to %s: %s in %v, frozen for %v", move.ID, spans, move.To.Name, sent, round(took), round(frozen))
	}

	figures := []slog.Attr{
		slog.String("event", event), slog.Uint64("move", move.ID), slog.String("to", move.To.Name),
		slog.Int("keys", t.keys), slog.Int("changes", t.changes), slog.Float64("seconds", took.Seconds()),
	}
	if !t.frozenAt.IsZero() {
		figures = append(figures, slog.Float64("frozen_seconds", frozen.Seconds()))
	}
	s.logger.LogAttrs(context.Background(), slog.LevelInfo, sentence, figures...)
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
