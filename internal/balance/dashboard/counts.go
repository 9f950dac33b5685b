package dashboard

import (
	"sort"
	"strings"

	"shardkv/internal/protocol"
)

// A server counts its keys now and then, in buckets of its own choosing. It does
// not know the bounds of shards. This file gives each bucket to a slot, and marks
// the slots for which the result is only an estimate.

// With more buckets than this, a server may have joined some that lie far apart.
const maxExactBuckets = 256

func (s *snapshot) layCounts() {
	exact := map[string]bool{}
	for i, load := range s.Loads {
		server, counted := s.Status.Servers[i], uint64(0)
		for b, bucket := range load.Stored {
			counted += bucket.Keys
			// A count from before a move has keys that their new holder counts too.
			if s.holderAt(bucket.Start) == server.Name {
				s.layBucket(server.Name, load.Stored[b:])
			}
		}
		exact[server.Name] = load.Current && counted == server.Keys && len(load.Stored) <= maxExactBuckets
	}
	for _, held := range s.Config.Holdings {
		for i := s.slotAt(held.Span.Start); s.startsWithin(i, held.Span); i++ {
			s.slots[i].estimated = s.slots[i].estimated || !exact[s.Config.Groups[held.Group].Name]
		}
	}
}

// layBucket gives the first of a server's remaining buckets to the slot in which it starts.
func (s *snapshot) layBucket(server string, buckets []protocol.KeyBucket) {
	bucket := buckets[0]
	first := s.slotAt(bucket.Start)
	s.slots[first].add(weight{Keys: bucket.Keys, Bytes: bucket.Bytes})
	for i := first + 1; i < len(s.slots); i++ {
		start := s.slots[i].span.Start
		ended := len(buckets) > 1 && start >= buckets[1].Start || s.holderAt(start) != server
		// A bucket's start is a prefix of its first key.
		if ended || bucket.Keys == 1 && !strings.HasPrefix(start, bucket.Start) {
			return
		}
		s.slots[first].estimated, s.slots[i].estimated = true, true
	}
}

// holderAt returns the server that has the data at a position, or "".
func (s *snapshot) holderAt(position string) string {
	held := s.Config.Holdings
	i := sort.Search(len(held), func(i int) bool { return held[i].Span.EndsAfter(position) })
	if i == len(held) || !held[i].Span.Contains(position) {
		return ""
	}
	return s.Config.Groups[held[i].Group].Name
}
