package store

import "shardkv/internal/keyspace"

// An Estimator is a Source that is too large to walk for statistics.
type Estimator interface {
	// Estimate divides span into at most 64 parts of about the same size, in order, and reads
	// little. It returns nil if the span is small enough to walk. It needs no lock.
	Estimate(span keyspace.Span) ([]Part, error)
}

// A Part is a piece of a span, which lasts until the next one starts.
type Part struct {
	Start       string // a position
	Keys, Bytes int
}
