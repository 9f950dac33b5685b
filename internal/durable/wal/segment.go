package wal

import (
	"io"
	"os"
	"slices"
	"sync"
)

const (
	segmentPrefix = "log-"
	blankName     = "log" + temporarySuffix

	// A new segment is as long as the log, within these numbers of sectors.
	shortSegment = 64 << 10 / sectorSize
	longSegment  = 4 << 20 / sectorSize
	// maxSpares bounds the segments that are kept for reuse, which saves filling new ones.
	maxSpares = 8
)

// A segment is the file that holds the sectors from first up to end. It is
// written in full before it gets its name, so that a record only overwrites:
// syncing that is twice as fast as syncing a file that has grown.
type segment struct{ first, end uint64 }

func segmentName(first uint64) string { return numberedName(segmentPrefix, first) }

func (s segment) name() string { return segmentName(s.first) }

func (s segment) length() uint64 { return s.end - s.first }

func (s segment) holds(sector uint64) bool { return s.first <= sector && sector < s.end }

// end returns the number of the first sector that no segment holds yet.
func (l *log) end() uint64 { return l.segments[len(l.segments)-1].end }

// reserve makes room for count sectors and one more. So the last sector of a
// segment always names a later end, which shows if the next segment is lost.
func (l *log) reserve(count uint64) error {
	for l.next+count >= l.end() {
		early := l.upcoming != nil
		if !early {
			l.prepare(count)
		}
		added, err := l.upcoming()
		l.upcoming = nil
		if err == nil {
			l.segments = append(l.segments, added)
		} else if !early { // Since an early failure, someone may have made room.
			return err
		}
	}
	return nil
}

// prepareEarly starts on the next segment once the last is half full.
func (l *log) prepareEarly() {
	if last := l.segments[len(l.segments)-1]; l.upcoming == nil && l.next > last.first+last.length()/2 {
		l.prepare(0)
	}
}

// prepare makes the next segment in the background.
func (l *log) prepare(wanted uint64) {
	first, length := l.end(), min(max(l.next+wanted-l.oldest(), shortSegment), longSegment)
	obtain := func() error { return l.dir.createSegment(segment{first, first + length}) }
	if len(l.spares) > 0 {
		// Its old sectors are as good as blanks: their records start before first.
		spare := l.spares[0]
		l.spares, length = l.spares[1:], spare.length()
		obtain = func() error { return l.dir.rename(l.dir.file(spare.name()), segmentName(first)) }
	}
	upcoming := sync.OnceValues(func() (segment, error) { return segment{first, first + length}, obtain() })
	l.upcoming = upcoming
	l.dir.background.Go(func() { _, _ = upcoming() })
}

func (d *Directory) createSegment(s segment) error {
	file, err := os.OpenFile(d.file(blankName), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, fileMode)
	if err != nil {
		return err
	}
	return d.publish(file, s.name(), func(w io.Writer) (err error) {
		var blank []byte
		for place := uint64(0); place < s.length() && err == nil; place++ {
			blank = sector{}.appendTo(blank[:0], place)
			_, err = w.Write(blank)
		}
		return err
	})
}

// dropSegmentsBefore gives up those that lie wholly before a sector.
func (l *log) dropSegmentsBefore(oldest uint64) {
	live := slices.IndexFunc(l.segments, func(s segment) bool { return s.end > oldest })
	for _, s := range l.segments[:live] {
		if s.length() == longSegment && len(l.spares) < maxSpares {
			l.spares = append(l.spares, s)
		} else {
			l.dir.remove(s.name())
		}
	}
	l.segments = l.segments[live:]
}
