package load

import (
	"iter"
	"sort"

	"shardkv/common"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

const (
	// A report aims at this many pieces of equal weight, and adds one for each span.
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
	var pieces []protocol.LoadBucket
	previous, filled := "", 0.0
	for _, r := range rates {
		edge := edgeBefore(r.position, held)
		switch single := r.perSecond >= quantum && r.samples >= fewestSamples && len(r.position) <= longestStart; {
		case single:
			pieces, filled = append(pieces, protocol.LoadBucket{Start: r.position, Single: true}), 0
		case len(pieces) == 0 || filled >= quantum || edge > previous:
			pieces, filled = append(pieces, protocol.LoadBucket{Start: max(edge, between(previous, r.position))}), 0
		}
		pieces[len(pieces)-1].Rate += thousandths(r.perSecond)
		previous, filled = r.position, filled+r.perSecond
	}
	return coarsen(pieces, func(t protocol.LoadBucket) (string, uint64) { return t.Start, t.Rate }, func(a, b protocol.LoadBucket) protocol.LoadBucket {
		return protocol.LoadBucket{Start: a.Start, Rate: a.Rate + b.Rate}
	})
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

// between returns the shortest bound that parts two positions, however long a
// prefix they share.
func between(lower, upper string) string {
	shared := 0
	for shared < min(len(lower), len(upper)) && lower[shared] == upper[shared] {
		shared++
	}
	return upper[:min(shared+1, len(upper), longestStart)]
}

// KeyBuckets groups the keys of the held spans, about total of them, into pieces.
// within yields a span's keys in order, each with its size.
func KeyBuckets(held []keyspace.Span, total int, within func(keyspace.Span) iter.Seq2[string, int]) []protocol.KeyBucket {
	quantum := uint64(max(1, total/evenPieces))
	var pieces []protocol.KeyBucket
	for _, span := range held {
		piece, previous := protocol.KeyBucket{Start: span.Start}, ""
		for key, size := range within(span) {
			if piece.Keys >= quantum && keyspace.Compare(previous, key) != 0 {
				pieces = append(pieces, piece)
				piece = protocol.KeyBucket{Start: max(piece.Start, between(keyspace.Position(previous), keyspace.Position(key)))}
			}
			piece.Keys, piece.Bytes, previous = piece.Keys+1, piece.Bytes+uint64(size), key
		}
		if piece.Keys > 0 {
			pieces = append(pieces, piece)
		}
	}
	return coarsen(pieces, func(s protocol.KeyBucket) (string, uint64) { return s.Start, s.Keys }, func(a, b protocol.KeyBucket) protocol.KeyBucket {
		return protocol.KeyBucket{Start: a.Start, Keys: a.Keys + b.Keys, Bytes: a.Bytes + b.Bytes}
	})
}

// coarsen joins the lightest neighbours until the pieces are within their bounds.
func coarsen[P any](pieces []P, measure func(P) (start string, weight uint64), join func(a, b P) P) []P {
	for heaviest := uint64(1); ; heaviest += 1 + heaviest/2 {
		size := 0
		for _, piece := range pieces {
			start, _ := measure(piece)
			size += len(start)
		}
		if len(pieces) <= maxPieces && size <= maxStartBytes {
			return pieces
		}
		kept := pieces[:1]
		for _, piece := range pieces[1:] {
			joined := join(kept[len(kept)-1], piece)
			if _, weight := measure(joined); weight <= heaviest {
				kept[len(kept)-1] = joined
			} else {
				kept = append(kept, piece)
			}
		}
		pieces = kept
	}
}
