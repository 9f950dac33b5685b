package shardcontroller

import (
	"shardkv/common"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// maxBoundBytes keeps a configuration with very long bounds inside one frame.
const maxBoundBytes = 16 << 20

func (s *state) checkLimits(spans []keyspace.Span) *protocol.Refusal {
	trial := s.owners.Clone()
	for _, span := range spans {
		if _, err := common.ShardBetween(span.Start, span.End); err != nil {
			return protocol.Refuse(protocol.Invalid, "%v", err)
		}
		trial.Set(span, "")
	}
	if trial.Len() > common.MaxShards || trial.BoundBytes() > maxBoundBytes {
		return protocol.Refuse(protocol.Invalid, "that is past the limit of %d shards, or of %d MiB of bounds; move wider ranges", common.MaxShards, maxBoundBytes>>20)
	}
	return nil
}
