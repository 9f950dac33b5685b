package resp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"shardkv/client"
	"shardkv/internal/gateway/reply"
)

// This file runs MULTI blocks, scripts and commands on several keys as transactions.
//
// If 64 connections each ran a transaction on one rate limiter's key, 63 would meet a
// conflict and start again. So tasks with the same first key wait in a line. All
// that have gathered there run one after another, inside a single transaction. That is as
// atomic for each of them, and the busier the key is, the less each one costs.

// A task is one command's part of a transaction.
type task struct {
	keys   []string // as far as they are known beforehand
	reads  []string // those that are worth reading at once
	body   step
	memory *account

	reserved int // in memory
	answer   reply.Value
	err      error
	// turn tells a task in a line to run some tasks, itself first. Nil means that it has been run.
	turn chan []*task
}

// A step is a command, a script or a whole block. After an error, its draft is thrown away.
type step func(ctx context.Context, d *draft) (reply.Value, error)

func commandStep(c *command, words []string) step {
	return func(_ context.Context, d *draft) (reply.Value, error) { return d.run(c, words), nil }
}

var errReplyTooLarge = fmt.Errorf("the reply would be over %d MiB, and nothing was changed; ask for less", maxDraftBytes>>20)

var errOutOfTime = errors.New("the transaction ran out of time, and nothing was changed")

// transactOne makes a transaction of one command.
func (s *session) transactOne(c *command, words []string) job {
	return s.transact(&task{keys: c.keysIn(words), body: commandStep(c, words)})
}

func (s *session) transact(t *task) job {
	t.memory = s.held
	return job{keys: t.keys, run: func(ctx context.Context, kv *client.ShardKvClient) (reply.Value, error) {
		defer t.release()
		s.lines.run(ctx, kv, t)
		return t.answer, t.err
	}}
}

// runIn runs t once. The transaction may call it again.
func (t *task) runIn(ctx context.Context, tx *client.Tx) {
	t.release()
	d := &draft{tx: tx, now: time.Now().UnixNano(), values: map[string]*draftValue{}, reserve: t.reserve}
	d.load(t.reads)
	t.answer, t.err = t.body(ctx, d)
	if t.err != nil && errors.Is(t.err, ctx.Err()) {
		t.err = errOutOfTime
	}
	t.err = cmp.Or(d.failure, t.err)
	if t.err == nil && sizeOf(t.answer) > maxDraftBytes {
		t.err = errReplyTooLarge
	}
	if t.err == nil {
		d.keep()
	}
}

func (t *task) reserve(bytes int) error {
	err := t.memory.take(bytes)
	if err == nil {
		t.reserved += bytes
	}
	return err
}

func (t *task) release() {
	t.memory.give(t.reserved)
	t.reserved = 0
}

// runTogether runs tasks in one transaction. If that fails, it is each one's error.
func runTogether(ctx context.Context, kv *client.ShardKvClient, unchanged []client.Version, tasks ...*task) {
	err := kv.TransactIf(ctx, unchanged, func(tx *client.Tx) error {
		for _, t := range tasks {
			t.runIn(ctx, tx)
		}
		return nil
	})
	if err == nil {
		return
	}
	for _, t := range tasks {
		t.err = err
		if len(tasks) > 1 && !errors.Is(err, client.ErrUnknownOutcome) {
			t.err = errRunAlone
		}
	}
}

var errRunAlone = errors.New("nothing has changed, and the fault may be another task's")

// lines has the tasks that wait for a transaction on their first key to end.
type lines struct {
	mu      sync.Mutex
	waiting map[lineName][]*task // A line is here while its transaction runs, even if nobody waits.
}

// A lineName is what the tasks in one line have in common. They need the same servers,
// so a server that is down holds up only the tasks that name one of its keys.
type lineName struct{ firstKey, servers string }

func lineFor(kv *client.ShardKvClient, keys []string) lineName {
	var servers []string
	for _, key := range keys {
		if server := kv.Locate(key); !slices.Contains(servers, server) {
			servers = append(servers, server)
		}
	}
	slices.Sort(servers)
	return lineName{keys[0], strings.Join(servers, " ")}
}

// run returns once t has its answer or its error.
func (l *lines) run(ctx context.Context, kv *client.ShardKvClient, t *task) {
	if len(t.keys) == 0 {
		runTogether(ctx, kv, nil, t)
		return
	}
	name := lineFor(kv, t.keys)
	if tasks := l.awaitTurn(name, t); tasks != nil {
		runTogether(ctx, kv, nil, tasks...)
		l.passOn(name)
		for _, other := range tasks[1:] {
			other.turn <- nil
		}
	}
	if errors.Is(t.err, errRunAlone) {
		runTogether(ctx, kv, nil, t)
	}
}

// awaitTurn returns the tasks that t must run, or nil if another task has run t. It needs
// no timeout: the tasks ahead of t began earlier, so their time limits end first.
func (l *lines) awaitTurn(name lineName, t *task) []*task {
	l.mu.Lock()
	ahead, isBusy := l.waiting[name]
	if !isBusy {
		l.waiting[name] = nil
		l.mu.Unlock()
		return []*task{t}
	}
	t.turn = make(chan []*task, 1)
	l.waiting[name] = append(ahead, t)
	l.mu.Unlock()
	return <-t.turn
}

// passOn has the first task that waits in a line run those behind it too.
func (l *lines) passOn(name lineName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	line := l.waiting[name]
	if len(line) == 0 {
		delete(l.waiting, name)
		return
	}
	count := min(len(line), maxTasksTogether)
	l.waiting[name] = slices.Clone(line[count:])
	line[0].turn <- line[:count]
}
