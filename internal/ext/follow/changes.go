package follow

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"shardkv/internal/protocol"
	"shardkv/internal/store"
	"shardkv/internal/trigger"
)

const (
	// The list keeps the newest keys that fit in this much memory.
	listBytes   = 8 << 20
	keyOverhead = 32
	// Writers stop adding to the list when no follower has come for this long.
	idleTimeout = 30 * time.Second
)

// A changeList is the placed keys whose values have changed lately, oldest first.
type changeList struct {
	isOpen atomic.Bool
	grown  trigger.Signal // or opened

	mu     sync.Mutex
	id     uint64
	keys   []string // only ever added to at the end, so a part of it may be read without the lock
	first  uint64   // the number of keys[0]
	bytes  int
	usedAt time.Time
}

func (l *changeList) onWrite(change store.Change) {
	if !l.isOpen.Load() || change.Row.Column != protocol.ValueColumn {
		return
	}
	key := strings.Clone(change.Row.Key) // It may be part of a large message.
	l.mu.Lock()
	l.keys = append(l.keys, key)
	l.bytes += len(key) + keyOverhead
	for l.bytes > listBytes {
		l.bytes -= len(l.keys[0]) + keyOverhead
		l.keys = l.keys[1:]
		l.first++
	}
	l.mu.Unlock()
	l.grown.Notify()
}

// since returns the keys after a follower's bookmark, and where they end. If the
// list no longer has them all, it returns none. It opens the list if need be.
func (l *changeList) since(bookmark protocol.Bookmark) (keys []string, list, end uint64, isIntact bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.isOpen.Swap(true) {
		l.id, l.keys, l.first, l.bytes = protocol.NewID(), nil, l.first+uint64(len(l.keys)), 0
		l.grown.Notify()
	}
	l.usedAt = time.Now()
	keys, end, isIntact = l.from(bookmark.Next)
	if bookmark.List != l.id {
		return nil, l.id, end, false
	}
	return keys, l.id, end, isIntact
}

// from needs the lock.
func (l *changeList) from(next uint64) (keys []string, end uint64, isIntact bool) {
	end = l.first + uint64(len(l.keys))
	if next < l.first || next > end {
		return nil, end, false
	}
	return l.keys[next-l.first:], end, true
}

func (l *changeList) after(next uint64) (keys []string, end uint64, isIntact bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.from(next)
}

// close makes every bookmark useless.
func (l *changeList) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.isOpen.Store(false)
	l.keys, l.first = nil, l.first+uint64(len(l.keys))+1
}

func (l *changeList) isIdle() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.usedAt) > idleTimeout
}
