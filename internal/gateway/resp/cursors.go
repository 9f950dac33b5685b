package resp

import (
	"container/list"
	"math/rand/v2"
	"sync"

	"shardkv/client"
)

// maxCursor is exact as a float64, which is what some clients keep it in.
const maxCursor = 1<<53 - 1

// A cursorTable gives numbers to places in the keyspace, since Redis clients
// take nothing else for a cursor. The numbers are random, so that one from
// another router, or from before a restart, is unknown and not another place.
//
// When the table is full, the first to go are those that their scans have left
// behind. So a long scan does not push out the cursor of a slow one.
type cursorTable struct {
	mu       sync.Mutex
	byNumber map[uint64]*list.Element
	queue    list.List // of cursor, the next to go first
	bytes    int
}

type cursor struct {
	number, previous uint64
	place            client.Cursor
}

func (c cursor) cost() int { return len(c.place) + cursorOverhead }

func newCursorTable() *cursorTable { return &cursorTable{byNumber: map[uint64]*list.Element{}} }

// find returns the place of a number. Zero is the start.
func (t *cursorTable) find(number uint64) (place client.Cursor, known bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	element := t.byNumber[number]
	if element == nil {
		return "", number == 0
	}
	c := element.Value.(cursor)
	t.queue.MoveToBack(element)
	if previous := t.byNumber[c.previous]; previous != nil {
		t.queue.MoveToFront(previous) // Its reply arrived, so it will hardly be sent again.
	}
	return c.place, true
}

// add numbers the place that a scan has reached from previous. Zero is the end.
func (t *cursorTable) add(place client.Cursor, previous uint64) uint64 {
	if place == "" {
		return 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	c := cursor{previous: previous, place: place}
	for c.number == 0 || t.byNumber[c.number] != nil {
		c.number = rand.Uint64N(maxCursor)
	}
	t.byNumber[c.number] = t.queue.PushBack(c)
	for t.bytes += c.cost(); t.bytes > cursorTableBytes; {
		oldest := t.queue.Remove(t.queue.Front()).(cursor)
		delete(t.byNumber, oldest.number)
		t.bytes -= oldest.cost()
	}
	return c.number
}
