package diskstore

import (
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"shardkv/internal/keyspace"
	"shardkv/internal/store"
)

const (
	mostParts     = 64
	walkableBytes = 1 << 20
)

// Estimate implements store.Estimator. It cuts where Pebble's files end, and shares the
// last snapshot's statistics among the parts, by how much of the disk each one takes.
func (r *rows) Estimate(span keyspace.Span) ([]store.Part, error) {
	if err := r.db.use(r); err != nil {
		return nil, err
	}
	defer r.db.users.Done()
	db, whole := r.db.pebble, rangeOf(span)
	saved, err := readMark(db)
	if err != nil {
		return nil, err
	}
	allOnDisk, err := db.EstimateDiskUsage([]byte(rowPrefix), []byte(endKey))
	if err != nil || allOnDisk == 0 {
		return nil, err
	}
	starts, err := partStarts(db, span, whole)
	if err != nil {
		return nil, err
	}

	parts, bytes := make([]store.Part, len(starts)), 0
	for i, start := range starts {
		part := keyspace.Span{Start: start, End: span.End}
		if i+1 < len(starts) {
			part.End = starts[i+1]
		}
		onDisk, err := db.EstimateDiskUsage([]byte(rangeOf(part).start), []byte(rangeOf(part).end))
		if err != nil {
			return nil, err
		}
		share := float64(onDisk) / float64(allOnDisk)
		parts[i] = store.Part{Start: start, Keys: int(share * float64(saved.stats.Keys)), Bytes: int(share * float64(saved.stats.Bytes))}
		bytes += parts[i].Bytes
	}
	if bytes < walkableBytes {
		return nil, nil
	}
	return parts, nil
}

// partStarts returns the start of span, and some of the positions inside it at which a file ends.
// Where the files begin would say little, since each new one begins with the mark.
func partStarts(db *pebble.DB, span keyspace.Span, whole keyRange) ([]string, error) {
	levels, err := db.SSTables(pebble.WithKeyRangeFilter([]byte(whole.start), []byte(whole.end)))
	if err != nil {
		return nil, err
	}
	all := []string{span.Start}
	for _, file := range slices.Concat(levels...) {
		// A file may also end with a deleted range, or with a key that is no row.
		if last := string(file.Largest.UserKey); last >= whole.start {
			if id, err := idOf(last); err == nil && span.Contains(id.Key) {
				all = append(all, keyspace.Position(id.Key))
			}
		}
	}
	slices.Sort(all)
	all = slices.Compact(all)
	var starts []string
	for group := range slices.Chunk(all, (len(all)+mostParts-1)/mostParts) {
		starts = append(starts, group[0])
	}
	return starts, nil
}
