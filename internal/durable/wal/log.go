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

	tail tail // the last record that was loaded, until it has been written again

	file            *os.File
	opened          segment
	encoded, sealed []byte // buffers

	// failure is the first failed write. The kernel may have dropped pages that
	// it still shows, so nothing more is built on them.
	failure error
}

// A batch is the entries of one record.
type batch struct{ firstIndex, start uint64 }

// A tail is the last record of a log.
type tail struct {
	start   uint64
	encoded []byte
}

// rewriteTail writes the last record again, in the same place. Without that:
//
//  1. The record's sync fails. Linux keeps its pages in the cache, marked clean.
//  2. A restart reads the record from the cache. A new sync finds nothing to do.
//  3. Later records are written, synced and acknowledged.
//  4. After a reboot they follow a hole, and the log is damaged.
//
// No earlier record can be affected, since none follows a failed sync.
func (l *log) rewriteTail() error {
	again := &log{dir: l.dir, next: l.tail.start, segments: l.segments}
	defer again.close()
	if err := again.writeSectors(l.tail.encoded); err != nil {
		return err
	}
	l.tail = tail{}
	return nil
}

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
	start := l.next
	err := l.writeSectors(encoded)
	switch {
	case err == nil:
		l.prepareEarly()
	case IsShortage(err):
		l.next = start // What was written is like a torn record, which the next try covers.
	default:
		l.failure = err
	}
	return err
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
func (l *log) openNext() error {
	if l.opened.holds(l.next) {
		return nil
	}
	l.close()
	l.file, l.opened = nil, segment{} // The next file may fail to open.
	next := l.segments[slices.IndexFunc(l.segments, func(s segment) bool { return s.holds(l.next) })]
	file, err := os.OpenFile(l.dir.file(next.name()), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	l.file, l.opened = file, next
	return nil
}

func (l *log) close() {
	if l.file != nil {
		_ = l.file.Close() // All of it has been synced.
	}
}
