package raftlog

import (
	"io"
	"sort"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// A follower that is loading a snapshot needs every entry after it. For a large Store that
// takes minutes, and the entries of those minutes may not fit in memory. If they were
// dropped, the follower would need another snapshot, and never catch up. So they overflow
// into a file. It is never synced or read again after a restart.

// A ScratchFile is deleted when it is closed.
type ScratchFile interface {
	io.Writer
	io.ReaderAt
	io.Closer
}

// entryLog is what Raft reads the log from: the entries in memory, and before them any that have overflowed.
type entryLog struct {
	*raft.MemoryStorage
	file      ScratchFile // nil if nothing has overflowed
	fileBytes int64
	pages     []page
	firstTerm uint64          // of the entry before the first page
	lastRead  []*raftpb.Entry // the page that was read last
}

// A page is some entries in the file.
type page struct {
	firstIndex uint64
	offset     int64
	size       int
}

// overflow copies to the file the entries in memory up to index, which are about to be dropped.
func (l *entryLog) overflow(index uint64, create func() (ScratchFile, error)) (err error) {
	next, _ := l.MemoryStorage.FirstIndex()
	if l.file == nil {
		if l.firstTerm, err = l.MemoryStorage.Term(next - 1); err != nil {
			return err
		}
		if l.file, err = create(); err != nil {
			return err
		}
	}
	for next <= index {
		entries, err := l.MemoryStorage.Entries(next, index+1, pieceBytes)
		if err != nil {
			return err
		}
		data, err := proto.Marshal(&raftpb.Message{Entries: entries})
		if err == nil {
			_, err = l.file.Write(data)
		}
		if err != nil {
			return err
		}
		l.pages = append(l.pages, page{next, l.fileBytes, len(data)})
		l.fileBytes += int64(len(data))
		next += uint64(len(entries))
	}
	return nil
}

func (l *entryLog) dropOverflow() {
	if l.file != nil {
		_ = l.file.Close() // Nothing in it is needed.
	}
	*l = entryLog{MemoryStorage: l.MemoryStorage}
}

func (l *entryLog) FirstIndex() (uint64, error) {
	if len(l.pages) > 0 {
		return l.pages[0].firstIndex, nil
	}
	return l.MemoryStorage.FirstIndex()
}

func (l *entryLog) hasOverflowed(index uint64) bool {
	inMemory, _ := l.MemoryStorage.FirstIndex()
	return len(l.pages) > 0 && l.pages[0].firstIndex <= index && index < inMemory
}

func (l *entryLog) Term(index uint64) (uint64, error) {
	switch {
	case len(l.pages) > 0 && index+1 == l.pages[0].firstIndex:
		return l.firstTerm, nil
	case !l.hasOverflowed(index):
		return l.MemoryStorage.Term(index)
	}
	entries, err := l.pageFrom(index)
	if err != nil {
		return 0, err
	}
	return entries[0].GetTerm(), nil
}

// Entries may stop at the end of a page, which Raft takes for the limit on size.
func (l *entryLog) Entries(low, high, maxSize uint64) ([]*raftpb.Entry, error) {
	if !l.hasOverflowed(low) {
		return l.MemoryStorage.Entries(low, high, maxSize)
	}
	entries, err := l.pageFrom(low)
	count := min(uint64(len(entries)), high-low)
	return entries[:count:count], err
}

// pageFrom returns an entry, and the rest of its page. If the file cannot be read, it says
// that the entry has gone. Raft then sends a snapshot.
func (l *entryLog) pageFrom(index uint64) ([]*raftpb.Entry, error) {
	p := l.pages[sort.Search(len(l.pages), func(i int) bool { return l.pages[i].firstIndex > index })-1]
	if len(l.lastRead) == 0 || l.lastRead[0].GetIndex() != p.firstIndex {
		data, read := make([]byte, p.size), &raftpb.Message{}
		if n, _ := l.file.ReadAt(data, p.offset); n < p.size || proto.Unmarshal(data, read) != nil {
			return nil, raft.ErrCompacted
		}
		l.lastRead = read.GetEntries()
	}
	return l.lastRead[index-p.firstIndex:], nil
}
