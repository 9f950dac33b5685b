package ext

import (
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// CheckSpansServed is State.CheckServed for whole spans.
func CheckSpansServed(s State, spans []keyspace.Span) error {
	refuse := func(code protocol.Code, format string, span keyspace.Span) error {
		refusal := protocol.Refuse(code, format, span)
		refusal.Config = s.Config().Version.Number
		return refusal
	}
	held := keyspace.SetOf(s.HeldSpans())
	for _, span := range spans {
		if gaps := held.Gaps(span); len(gaps) > 0 {
			return refuse(protocol.NotHeld, "it does not hold %s", gaps[0])
		}
		for frozen := range s.Frozen(span) {
			return refuse(protocol.Frozen, "%s is being handed over", frozen)
		}
	}
	return nil
}
