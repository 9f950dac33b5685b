package resp

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"shardkv/client"
	"shardkv/common"
	"shardkv/internal/gateway/reply"
)

// This file is MULTI, EXEC and WATCH.

// A block is the commands since MULTI.
type block struct {
	commands [][]string
	bytes    int  // that they take in session.held
	spoiled  bool // One was refused, so EXEC must run none.
}

// A watchList is the keys since the first WATCH.
type watchList struct {
	keys  map[string]bool
	bytes int // that they take in session.held

	// Each WATCH fills these in when the cluster has answered it. EXEC waits
	// for that, as it does for any earlier command that has one of its keys.
	mu       sync.Mutex
	versions []client.Version
}

func (s *session) multi([]string) reply.Value {
	if s.block != nil {
		return reply.Failure("MULTI calls can not be nested")
	}
	s.block = &block{}
	return reply.OK()
}

func (s *session) enqueue(c *command, words []string) reply.Value {
	switch {
	case c.has("no_auth"):
		return s.spoilBlock(reply.Failure("Command not allowed inside a transaction"))
	case c.local == nil && c.drafted == nil && !c.has("movablekeys"):
		return s.spoilBlock(cannotScan(c))
	case s.block.spoiled:
		return reply.Status("QUEUED") // It will never run, so it need not be kept.
	}
	size := 0
	for _, word := range words {
		size += len(word) + wordOverhead
	}
	if s.block.bytes+size > maxDraftBytes {
		return s.spoilBlock(reply.Failure("the commands since MULTI are over %d MiB; use several transactions", maxDraftBytes>>20))
	}
	if err := s.held.take(size); err != nil {
		return s.spoilBlock(reply.Failure("%v", err))
	}
	s.block.bytes += size
	s.block.commands = append(s.block.commands, words)
	return reply.Status("QUEUED")
}

func cannotScan(c *command) reply.Value {
	return reply.Failure("'%s' is about all keys, which no transaction or script can lock; send it by itself", c.name)
}

// spoilBlock makes the next EXEC fail, if there has been a MULTI. It returns the refusal.
func (s *session) spoilBlock(refusal reply.Value) reply.Value {
	if s.block != nil {
		s.block.spoiled = true
	}
	return refusal
}

func (s *session) discard([]string) reply.Value {
	if s.block == nil {
		return reply.Failure("DISCARD without MULTI")
	}
	s.endBlock()
	return reply.OK()
}

// endBlock forgets the queued commands and the watched keys.
func (s *session) endBlock() {
	if s.block != nil {
		s.held.give(s.block.bytes)
		s.block = nil
	}
	s.unwatch(nil)
}

func (s *session) unwatch([]string) reply.Value {
	if s.watched != nil {
		s.held.give(s.watched.bytes)
		s.watched = nil
	}
	return reply.OK()
}

func (s *session) watch(words []string) job {
	if s.block != nil {
		return answer(reply.Failure("WATCH inside MULTI is not allowed"))
	}
	if s.watched == nil {
		s.watched = &watchList{keys: map[string]bool{}}
	}
	list := s.watched
	var added []string
	for _, key := range words[1:] {
		if list.keys[key] {
			continue // Its first version stands.
		}
		if len(list.keys) == common.MaxTransactionKeys || s.held.take(len(key)+wordOverhead) != nil {
			list.keys[""] = true // No key is empty, so it never gets a version, and EXEC runs nothing.
			return answer(reply.Failure("too many keys are watched; the limit is %d", common.MaxTransactionKeys))
		}
		list.keys[key] = true
		list.bytes += len(key) + wordOverhead
		added = append(added, key)
	}
	return job{keys: words[1:], run: func(ctx context.Context, kv *client.ShardKvClient) (reply.Value, error) {
		versions, err := kv.Versions(ctx, added)
		list.mu.Lock()
		defer list.mu.Unlock()
		list.versions = append(list.versions, versions...)
		return reply.OK(), err
	}}
}

func (s *session) exec([]string) job {
	if s.block == nil {
		return answer(reply.Failure("EXEC without MULTI"))
	}
	queued, watched := *s.block, s.watched
	if queued.spoiled {
		s.endBlock()
		return answer(reply.Error("EXECABORT Transaction discarded because of previous errors."))
	}
	s.block, s.watched = nil, nil // Their memory is given back when the transaction ends.
	t, hasScript := s.taskOf(queued.commands)
	j := s.transact(t)
	if watched != nil {
		j = watched.guard(t)
		queued.bytes += watched.bytes
	}
	if hasScript {
		j.slots = window // See eval.
	}
	j.release = func() { s.held.give(queued.bytes) }
	return j
}

// taskOf makes one task of a block's commands.
func (s *session) taskOf(commands [][]string) (whole *task, hasScript bool) {
	whole = &task{}
	steps := make([]step, len(commands))
	answers := make([]reply.Value, len(commands)) // Those with no step are known already.
	for i, words := range commands {
		c := s.commands.byName[words[0]]
		keys := c.keysIn(words)
		whole.keys = append(whole.keys, keys...)
		if needsValues(words) {
			whole.reads = append(whole.reads, keys...)
		}
		switch {
		case c.local != nil:
			answers[i] = c.local(s, words)
		case c.drafted != nil:
			steps[i] = commandStep(c, words)
		default:
			steps[i], answers[i] = s.findScript(c, words)
			hasScript = true
		}
	}
	whole.body = func(ctx context.Context, d *draft) (_ reply.Value, err error) {
		size := 0
		for i, step := range steps {
			if step != nil {
				if answers[i], err = step(ctx, d); err != nil || d.failure != nil {
					return reply.Value{}, err
				}
			}
			if size += sizeOf(answers[i]); size > maxDraftBytes {
				return reply.Value{}, errReplyTooLarge
			}
			if err := ctx.Err(); err != nil {
				return reply.Value{}, err
			}
		}
		return reply.Array(answers...), nil
	}
	return whole, hasScript
}

// guard makes a job that runs t only if no watched key has changed. It waits in no
// line, since it is never run again after another's write.
func (w *watchList) guard(t *task) job {
	keys := slices.AppendSeq(slices.Clone(t.keys), maps.Keys(w.keys))
	return job{keys: keys, run: func(ctx context.Context, kv *client.ShardKvClient) (reply.Value, error) {
		defer t.release()
		stopped := reply.Value{Kind: reply.NullArrayKind}
		if len(w.versions) < len(w.keys) {
			return stopped, nil // A WATCH has failed, so nobody knows what its keys were.
		}
		runTogether(ctx, kv, w.versions, t)
		if errors.Is(t.err, client.ErrConditionFailed) {
			return stopped, nil
		}
		return t.answer, t.err
	}}
}
