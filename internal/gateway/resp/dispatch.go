package resp

import (
	"errors"

	"shardkv/client"
	"shardkv/internal/ext/edit"
	"shardkv/internal/ext/metrics"
	"shardkv/internal/gateway/reply"
)

// interpret decides what a request means on this connection.
func (s *session) interpret(words []string) job {
	c := s.commands.find(words[0])
	j := s.dispatch(c, words)
	j.meter = s.commands.other
	if c != nil && (s.block == nil || c.name == "exec") {
		j.meter = c.meter
	}
	if s.strict && j.run != nil {
		j.slots, j.verb = window, unbatched
	}
	return j
}

func (s *session) dispatch(c *command, words []string) job {
	switch {
	case s.needsAuth && (c == nil || !c.has("no_auth")):
		return answer(reply.Error("NOAUTH Authentication required."))
	case c == nil:
		return answer(s.spoilBlock(unknownCommand(words[0])))
	case !c.accepts(words) && c.name == "exec":
		s.endBlock()
		return answer(reply.Error("EXECABORT Transaction discarded because of: wrong number of arguments for 'exec' command"))
	case !c.accepts(words):
		return answer(s.spoilBlock(wrongArity(c.name)))
	}
	words[0] = c.name
	switch {
	case s.block != nil && !isOneOf(c.name, "multi", "exec", "discard", "watch", "reset", "quit"):
		return answer(s.enqueue(c, words))
	case c.local != nil:
		return answer(c.local(s, words))
	case c.direct == nil, s.strict && c.drafted != nil && len(c.keysIn(words)) > 1:
		return s.transactOne(c, words)
	}
	return c.direct(s, words)
}

func unknownCommand(name string) reply.Value {
	if isOneOf(name, "cluster") { // Clients that probe for a cluster look for these words.
		return reply.Failure("This instance has cluster support disabled")
	}
	return reply.Failure("unknown command %.40q; %s", name, onlyStrings)
}

const onlyStrings = "shardkv's values are strings, so it has no hashes, lists, sets, streams or pub/sub, and COMMAND LIST shows what it does have"

func wrongArity(name string) reply.Value {
	return reply.Failure("wrong number of arguments for '%s' command", name)
}

func unknownSubcommand(words []string, known string) reply.Value {
	return reply.Failure("unknown subcommand or wrong number of arguments for %.40q; %s", words[1], known)
}

// explain uses Redis's words where it has them, since programs match on them.
func explain(err error) (reply.Value, metrics.Outcome) {
	switch {
	case errors.Is(err, client.ErrUnknownOutcome):
		return reply.Failure("outcome unknown: %v", err), metrics.Unknown
	case errors.Is(err, client.ErrUnavailable):
		return reply.Failure("not applied: %v", err), metrics.Unavailable
	case errors.Is(err, client.ErrFull):
		return reply.Error("OOM command not allowed when used memory > 'maxmemory'. " + err.Error()), metrics.Unavailable
	case errors.Is(err, client.ErrNoOwner), errors.Is(err, errNoMemory):
		return reply.Failure("%v", err), metrics.Unavailable
	case errors.Is(err, client.ErrNotInteger):
		return edit.NotInteger(), metrics.Invalid
	case errors.Is(err, client.ErrOverflow):
		return edit.Overflow(), metrics.Invalid
	}
	return reply.Failure("%v", err), metrics.Invalid
}
