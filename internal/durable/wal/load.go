package wal

import (
	"os"
	"slices"
)

// load checks the directory, and returns what it holds and the log that continues it.
func (d *Directory) load() (Contents, *log, error) {
	names, err := d.names()
	if err != nil {
		return Contents{}, nil, err
	}
	var s scan
	for _, first := range numbersIn(names, segmentPrefix) {
		file, err := os.ReadFile(d.file(segmentName(first)))
		if err == nil {
			err = s.addSegment(first, file)
		}
		if err != nil {
			return Contents{}, nil, err
		}
	}
	if err := s.check(); err != nil {
		return Contents{}, nil, err
	}
	l := &log{dir: d, segments: s.segments}
	contents, err := l.replay(s.records)
	if err != nil {
		return Contents{}, nil, err
	}
	return contents, l, d.checkSnapshot(contents.Snapshot)
}

// A scan collects the whole records from the sectors, in order.
type scan struct {
	segments []segment
	records  []placed

	start  uint64 // of the record that is being put together
	pieces []byte

	latestStart, latestEnd uint64 // that any sector names
}

// A placed record takes the sectors from start up to end.
type placed struct {
	record
	start, end uint64
}

func (s *scan) addSegment(first uint64, file []byte) error {
	if len(file) == 0 || len(file)%sectorSize != 0 {
		return damaged("%s is truncated", segmentName(first))
	}
	added := segment{first, first + uint64(len(file)/sectorSize)}
	s.segments = append(s.segments, added)
	for place := range added.length() {
		found, sound := parseSector(file[place*sectorSize:][:sectorSize], place)
		if !sound || !s.addSector(first+place, found) {
			return damaged("sector %d of %s is malformed or fails its checksum", place, added.name())
		}
	}
	return nil
}

func (s *scan) addSector(number uint64, found sector) (ok bool) {
	s.latestStart, s.latestEnd = max(s.latestStart, found.start), max(s.latestEnd, found.end)
	if found.start == number {
		s.start, s.pieces = number, nil
	}
	if found.start != s.start || number != s.start+sectorsFor(len(s.pieces)) {
		return true // It is blank, or left from a torn write or from the segment's last use.
	}
	s.pieces = append(s.pieces, found.piece...)
	body, whole := unframe(s.pieces)
	if !whole {
		return true
	}
	r, ok := decodeRecord(body)
	s.records, s.pieces = append(s.records, placed{r, s.start, number + 1}), nil
	return ok
}

// check keeps the records that count, and requires that they are all there.
func (s *scan) check() error {
	if len(s.records) == 0 {
		return damaged("its log is missing")
	}
	last := s.records[len(s.records)-1]
	if err := s.checkSegments(last.oldest); err != nil {
		return err
	}
	s.records = slices.DeleteFunc(s.records, func(r placed) bool { return r.start < last.oldest })
	next := last.oldest
	for _, r := range s.records {
		if r.start == next {
			next = r.end
		}
	}
	// A record is begun only once the one before it has been synced. So the one
	// at next may be torn, but only if no sector belongs to a later one.
	if next != last.end || s.latestStart > next {
		return damaged("the record at sector %d of the log is missing or out of date", next)
	}
	return nil
}

// checkSegments requires segments without a gap, from a sector to the latest end.
func (s *scan) checkSegments(from uint64) error {
	at := slices.IndexFunc(s.segments, func(found segment) bool { return found.holds(from) })
	if at < 0 {
		return damaged("the segment with sector %d of the log is missing or truncated", from)
	}
	for at+1 < len(s.segments) && s.segments[at+1].first == s.segments[at].end {
		at++
	}
	if last := s.segments[at]; at+1 < len(s.segments) || last.end < s.latestEnd {
		return damaged("%s is truncated, or %s is missing", last.name(), segmentName(last.end))
	}
	return nil
}

// replay leaves l as it was after it wrote the records.
func (l *log) replay(records []placed) (Contents, error) {
	last := records[len(records)-1]
	l.tail = tail{start: last.start, encoded: last.encode(nil)}
	contents := last.Contents
	contents.Entries = nil
	l.head, l.last, l.next = contents, contents.Snapshot, last.end
	for _, r := range records {
		if len(r.Entries) == 0 {
			continue
		}
		first, wanted := r.Entries[0].Index, contents.Snapshot+1
		if first > wanted+uint64(len(contents.Entries)) {
			return Contents{}, damaged("the entries before %d are missing from the log", first)
		}
		l.noteBatch(r.Entries, r.start)
		later := slices.DeleteFunc(r.Entries, func(e Entry) bool { return e.Index < wanted })
		contents.Entries = append(contents.Entries[:max(first, wanted)-wanted], later...)
	}
	return contents, nil
}
