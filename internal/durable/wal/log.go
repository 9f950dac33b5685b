package wal

import (
	"fmt"
	"os"
	"slices"
)

// firstSector is not 0, which is where a blank says that its record starts.
const firstSector = 1

// A log is the writing end of the segments.
type log struct {
	dir *Directory

	head    Contents // without Entries
	last    uint64   // the last entry's index, or the snapshot's if there is none
	batches []batch  // that hold the entries after the snapshot

	next     uint64 // the sector where the next record starts
	segments []segment
	spares   []segment
	upcoming func() (segment, error) // waits for the segment that is being prepared, if one is

	file            *os.File
	opened          segment
	encoded, sealed []byte // buffers

	// failure is the first failed write. The kernel may have dropped pages that
	// it still shows, so nothing more is built on them.
	failure error
}

// A batch is the entries of one record.
type batch struct{ firstIndex, start uint64 }

// oldest returns the sector where the first record that still counts starts.
func (l *log) oldest() uint64 {
	if len(l.batches) == 0 {
		return l.next
	}
	return l.batches[0].start
}

func (l *log) append(state HardState, entries []Entry) error {
	if len(entries) > 0 {
		if first := entries[0].Index; first <= l.head.Snapshot || first > l.last+1 {
			return fmt.Errorf("entry %d does not fit a log from %d to %d", first, l.head.Snapshot+1, l.last)
		}
		l.noteBatch(entries, l.next)
	}
	l.head.State = state
	return l.write(entries)
}

// noteBatch forgets the batches that entries replace.
func (l *log) noteBatch(entries []Entry, start uint64) {
	for len(l.batches) > 0 && l.batches[len(l.batches)-1].firstIndex >= entries[0].Index {
		l.batches = l.batches[:len(l.batches)-1]
	}
	l.batches, l.last = append(l.batches, batch{entries[0].Index, start}), entries[len(entries)-1].Index
}

// compact deletes the entries up to index, and unless keepLater all the others.
func (l *log) compact(state HardState, index uint64, keepLater bool) error {
	if index < l.head.Snapshot {
		return fmt.Errorf("snapshot %d is older than the current one, %d", index, l.head.Snapshot)
	}
	if !keepLater || index >= l.last {
		l.batches, l.last = nil, index
	}
	for len(l.batches) > 1 && l.batches[1].firstIndex <= index+1 {
		l.batches = l.batches[1:]
	}
	l.head.State, l.head.Snapshot = state, index
	oldest := l.oldest()
	if err := l.write(nil); err != nil {
		return err
	}
	l.dropSegmentsBefore(oldest)
	return nil
}

// write adds a record, and syncs it.
func (l *log) write(entries []Entry) error {
	r := record{l.head, l.oldest()}
	r.Entries = entries
	encoded := r.encode(l.encoded)
	if len(encoded) < longSegment*sectorSize {
		l.encoded = encoded
	}
	l.failure = l.writeSectors(encoded)
	if l.failure == nil {
		l.prepareEarly()
	}
	return l.failure
}

// writeSectors starts at a fresh sector, so it changes none that was acknowledged.
func (l *log) writeSectors(encoded []byte) error {
	if err := l.reserve(sectorsFor(len(encoded))); err != nil {
		return err
	}
	for start := l.next; len(encoded) > 0; {
		if err := l.openNext(); err != nil {
			return err
		}
		offset := int64(l.next-l.opened.first) * sectorSize
		for l.sealed = l.sealed[:0]; len(encoded) > 0 && l.next < l.opened.end; l.next++ {
			piece := encoded[:min(len(encoded), pieceSize)]
			l.sealed = sector{start, l.end(), piece}.appendTo(l.sealed, l.next-l.opened.first)
			encoded = encoded[len(piece):]
		}
		if _, err := l.file.WriteAt(l.sealed, offset); err != nil {
			return err
		}
		if err := syncData(l.file); err != nil {
			return err
		}
	}
	return nil
}

// openNext opens the segment that holds the next sector.
func (l *log) openNext() (err error) {
	if l.next < l.opened.end {
		return nil
	}
	l.close()
	l.opened = l.segments[slices.IndexFunc(l.segments, func(s segment) bool { return l.next < s.end })]
	l.file, err = os.OpenFile(l.dir.file(l.opened.name()), os.O_WRONLY, 0)
	return err
}

func (l *log) close() {
	if l.file != nil {
		_ = l.file.Close() // All of it has been synced.
	}
}
