package resp

import (
	"container/list"
	"context"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"

	"shardkv/client"
	"shardkv/common"
	"shardkv/internal/ext/edit"
	"shardkv/internal/gateway/reply"
	"shardkv/internal/keyspace"
)

const defaultScanKeys = 10

// A scan is one SCAN command.
type scan struct {
	cursors   *cursorTable
	cursor    uint64
	pattern   string
	count     int
	otherType bool // it asks for a type that no key has
}

// scan is about every key, so it runs alone.
func (s *session) scan(words []string) job { return s.cursors.scan(words[1:]) }

func (t *cursorTable) scan(args []string) job {
	number, err := strconv.ParseUint(args[0], 10, 64)
	if err != nil {
		return answer(reply.Failure("invalid cursor"))
	}
	s := scan{cursors: t, cursor: number, pattern: "*", count: defaultScanKeys}
	for args = args[1:]; len(args) > 0; args = args[2:] {
		if len(args) < 2 {
			return answer(edit.SyntaxError())
		}
		if r := s.setOption(args[0], args[1]); r.IsError() {
			return answer(r)
		}
	}
	return job{slots: window, run: s.run}
}

func (s *scan) setOption(name, value string) reply.Value {
	switch {
	case strings.EqualFold(name, "match"):
		s.pattern = value
		if len(value) > maxPatternBytes {
			return patternTooLong()
		}
	case strings.EqualFold(name, "type"):
		s.otherType = !strings.EqualFold(value, "string")
	case strings.EqualFold(name, "count"):
		count, ok := keyspace.ParseInteger(value)
		if !ok {
			return edit.NotInteger()
		}
		s.count = int(min(count, maxScanKeys))
		if count < 1 {
			return edit.SyntaxError()
		}
	default:
		return edit.SyntaxError()
	}
	return reply.OK()
}

func patternTooLong() reply.Value {
	return reply.Failure("a pattern is over %d bytes; use a shorter one", maxPatternBytes)
}

func (s scan) run(ctx context.Context, kv *client.ShardKvClient) (reply.Value, error) {
	place, known := s.cursors.find(s.cursor)
	if !known {
		return reply.Failure("invalid cursor: this router did not give it out, or has forgotten it; start again from 0"), nil
	}
	pattern, prefix := compileGlob(s.pattern)
	if s.otherType || len(prefix) > common.MaxKeyBytes {
		return reply.Array(reply.Bulk("0"), reply.Array()), nil
	}
	page, err := kv.ScanPage(ctx, client.PageRequest{Range: client.Range{Prefix: prefix}, Cursor: place, Limit: s.count, KeysOnly: true})
	if err != nil {
		return reply.Value{}, err
	}
	var keys []reply.Value
	for _, entry := range page.Entries {
		if pattern.matches(entry.Key) {
			keys = append(keys, reply.Bulk(entry.Key))
		}
	}
	next := s.cursors.add(page.Next, s.cursor)
	return reply.Array(reply.Bulk(strconv.FormatUint(next, 10)), reply.Array(keys...)), nil
}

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
	t.bytes += c.cost()
	for t.bytes > cursorTableBytes {
		oldest := t.queue.Remove(t.queue.Front()).(cursor)
		delete(t.byNumber, oldest.number)
		t.bytes -= oldest.cost()
	}
	return c.number
}
