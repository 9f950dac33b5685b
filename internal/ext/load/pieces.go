package load

import (
	"iter"
	"sort"

	"shardkv/common"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/store"
)

const (
	// A report cuts the weight into at least this many pieces, and adds one for each span.
	evenPieces = 128
	// It never has more than this, of each kind.
	maxPieces     = 512
	maxStartBytes = 32 << 10
	// A position that was sampled fewer times than this may only have been lucky.
	fewestSamples = 4
	// longestStart leaves room for the bound that follows a single key.
	longestStart = common.MaxKeyBytes - 1
)

// cutTraffic groups sampled positions into pieces. A position that is as heavy
// as a piece gets its own, and no piece crosses the edge of a held span.
func cutTraffic(rates []rate, held []keyspace.Span) []protocol.LoadBucket {
	quantum := 0.0
	for _, r := range rates {
		quantum += r.perSecond / evenPieces
	}
	c, previous := cutter{quantum: quantum}, ""
	for i, r := range rates {
		switch edge := edgeBefore(r.position, held); {
		case r.perSecond >= quantum && r.samples >= fewestSamples && len(r.position) <= longestStart:
			c.begin(r.position)
			c.pieces[len(c.pieces)-1].single = true
		case i == 0 || edge > previous:
			c.begin(max(edge, between(previous, r.position)))
		default:
			c.offer(between(previous, r.position))
		}
		c.add(piece{weight: r.perSecond})
		previous = r.position
	}
	var buckets []protocol.LoadBucket
	for _, p := range c.finish() {
		buckets = append(buckets, protocol.LoadBucket{Start: p.start, Rate: thousandths(p.weight), Single: p.single})
	}
	return buckets
}

// edgeBefore returns the last start or end of a span that is not after position.
func edgeBefore(position string, spans []keyspace.Span) string {
	i := sort.Search(len(spans), func(i int) bool { return spans[i].Start > position }) - 1
	switch {
	case i < 0:
		return ""
	case spans[i].EndsAfter(position):
		return spans[i].Start
	}
	return spans[i].End
}

// KeyBuckets groups the keys of the held spans, which have about total in all,
// into pieces. within yields a span's keys in order, each with its size.
func KeyBuckets(held []keyspace.Span, total store.Stats, within func(keyspace.Span) iter.Seq2[string, int]) []protocol.KeyBucket {
	c := newKeyCutter(total)
	for _, span := range held {
		c.addKeys(span, within(span))
	}
	return c.buckets()
}

// A keyCutter weighs both keys and bytes, so that neither many small values nor
// a few large ones end up in one piece.
type keyCutter struct {
	cutter
	total store.Stats
}

func newKeyCutter(total store.Stats) *keyCutter {
	return &keyCutter{cutter{quantum: 2.0 / evenPieces}, total}
}

func (c *keyCutter) count(keys, bytes int) {
	weight := float64(keys)/float64(max(1, c.total.Keys)) + float64(bytes)/float64(max(1, c.total.Bytes))
	c.add(piece{weight: weight, keys: uint64(keys), bytes: uint64(bytes)})
}

func (c *keyCutter) addKeys(span keyspace.Span, keys iter.Seq2[string, int]) {
	previous, begun := "", false
	for key, size := range keys {
		if !begun {
			// Starting at the key tells a reader that the span is empty before it.
			c.begin(max(span.Start, keyspace.Position(between(span.Start, key))))
		} else {
			c.offer(between(previous, key))
		}
		c.count(1, size)
		previous, begun = key, true
	}
}

// addParts takes a store's estimate. A part may start at any key, so its start is
// shortened to one byte more than tells it from its neighbours. That shifts the
// bound by a small piece of a part, which matters little in an estimate.
func (c *keyCutter) addParts(span keyspace.Span, parts []store.Part) {
	c.begin(span.Start)
	for i, part := range parts {
		if i > 0 {
			length := len(between(parts[i-1].Start, part.Start))
			if length > 0 {
				next := parts[min(i+1, len(parts)-1)]
				c.offer(prefix(part.Start, 1+max(length, len(between(part.Start, next.Start)))))
			}
		}
		c.count(part.Keys, part.Bytes)
	}
}

func (c *keyCutter) buckets() (buckets []protocol.KeyBucket) {
	for _, p := range c.finish() {
		buckets = append(buckets, protocol.KeyBucket{Start: p.start, Keys: p.keys, Bytes: p.bytes})
	}
	return buckets
}
