package diskstore

import (
	"errors"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/google/btree"
)

// This file is how changes that are only in memory are read together with Pebble.

// An entry is one of Pebble's keys and its value. In a layer, an empty value is a deletion.
type entry struct{ key, value string }

// entryOverhead is what an entry takes beyond its bytes, in a layer or in a batch.
const entryOverhead = 48

// A layer is some changes. Its entries are newer than its dropped ranges.
type layer struct {
	entries *btree.BTreeG[entry]
	dropped []keyRange // in order and apart; the slice is never changed, so copies may share it

	bytes atomic.Int64
	// weight is bytes, and also the bytes that the dropped ranges will free on the disk.
	weight atomic.Int64
}

func newLayer() *layer {
	return &layer{entries: btree.NewG(32, func(a, b entry) bool { return a.key < b.key })}
}

func (l *layer) set(e entry) {
	added := len(e.key) + len(e.value) + entryOverhead
	if old, existed := l.entries.ReplaceOrInsert(e); existed {
		added = len(e.value) - len(old.value)
	}
	l.bytes.Add(int64(added))
	l.weight.Add(int64(added))
}

// drop deletes a range, whose rows have the given size.
func (l *layer) drop(r keyRange, size int) {
	var inside []entry
	l.entries.AscendRange(entry{key: r.start}, entry{key: r.end}, func(e entry) bool {
		inside = append(inside, e)
		return true
	})
	for _, e := range inside {
		l.entries.Delete(e)
	}
	l.weight.Add(int64(size))

	from := sort.Search(len(l.dropped), func(i int) bool { return l.dropped[i].end >= r.start })
	to := from
	for ; to < len(l.dropped) && l.dropped[to].start <= r.end; to++ {
		r = keyRange{min(r.start, l.dropped[to].start), max(r.end, l.dropped[to].end)}
	}
	l.dropped = slices.Concat(l.dropped[:from], []keyRange{r}, l.dropped[to:])
}

// droppedFrom returns the dropped ranges that end after key.
func (l *layer) droppedFrom(key string) []keyRange {
	return l.dropped[sort.Search(len(l.dropped), func(i int) bool { return l.dropped[i].end > key }):]
}

func (l *layer) addTo(batch *pebble.Batch) (err error) {
	for _, r := range l.dropped {
		if err := batch.DeleteRange([]byte(r.start), []byte(r.end), nil); err != nil {
			return err
		}
	}
	l.entries.Ascend(func(e entry) bool {
		if e.value == "" {
			err = batch.Delete([]byte(e.key), nil)
			return err == nil
		}
		set := batch.SetDeferred(len(e.key), len(e.value)) // This saves a copy of each.
		copy(set.Key, e.key)
		copy(set.Value, e.value)
		err = set.Finish()
		return err == nil
	})
	return err
}

// A view is some layers, the newest first, on top of Pebble.
type view struct {
	layers []*layer
	bottom pebble.Reader
}

func (v view) get(key string) (value string, found bool, err error) {
	for _, l := range v.layers {
		if e, changed := l.entries.Get(entry{key: key}); changed {
			return e.value, e.value != "", nil
		}
		if dropped := l.droppedFrom(key); len(dropped) > 0 && dropped[0].start <= key {
			return "", false, nil
		}
	}
	return get(v.bottom, key)
}

func get(from pebble.Reader, key string) (value string, found bool, err error) {
	data, closer, err := from.Get([]byte(key))
	if errors.Is(err, pebble.ErrNotFound) {
		return "", false, nil
	}
	if err != nil {
		return "", false, err
	}
	value = string(data) // Close frees data, so this needs a statement of its own.
	return value, true, closer.Close()
}

var errStopped = errors.New("the reader has had enough")

// scan calls visit with each entry of r, in order, until there is an error.
func (v view) scan(r keyRange, visit func(entry) error) error {
	if r.start >= r.end {
		return nil
	}
	if len(v.layers) == 0 {
		return scanPebble(v.bottom, r, visit)
	}
	top, below := v.layers[0], view{v.layers[1:], v.bottom}
	own := &cursor{entries: top.entries, unread: r}
	// Each entry from below comes after the top layer's earlier ones, unless it has been replaced.
	merge := func(e entry) error {
		replaced, err := own.visitThrough(e.key, visit)
		if replaced || err != nil {
			return err
		}
		return visit(e)
	}
	from := r.start
	for _, dropped := range top.droppedFrom(from) {
		if dropped.start >= r.end {
			break
		}
		if err := below.scan(keyRange{from, dropped.start}, merge); err != nil {
			return err
		}
		from = dropped.end
	}
	if err := below.scan(keyRange{from, r.end}, merge); err != nil {
		return err
	}
	_, err := own.visitThrough(r.end, visit)
	return err
}

func scanPebble(from pebble.Reader, r keyRange, visit func(entry) error) error {
	iterator, err := from.NewIter(&pebble.IterOptions{LowerBound: []byte(r.start), UpperBound: []byte(r.end)})
	if err != nil {
		return err
	}
	for more := iterator.First(); more && err == nil; more = iterator.Next() {
		var value []byte
		if value, err = iterator.ValueAndErr(); err == nil {
			key := iterator.Key()
			both := string(key) + string(value) // in one allocation
			err = visit(entry{both[:len(key)], both[len(key):]})
		}
	}
	return errors.Join(err, iterator.Close())
}

// A cursor reads a layer's entries a few at a time, since a B-tree has no iterator that can pause.
type cursor struct {
	entries *btree.BTreeG[entry]
	unread  keyRange
	buffer  [32]entry
	ready   []entry // in buffer
}

// visitThrough visits the entries up to and including key, and reports whether there was one for key itself.
func (c *cursor) visitThrough(key string, visit func(entry) error) (hasKey bool, err error) {
	for err == nil && c.fill() && c.ready[0].key <= key {
		e := c.ready[0]
		c.ready, hasKey = c.ready[1:], e.key == key
		if e.value != "" {
			err = visit(e)
		}
	}
	return hasKey, err
}

// fill reports whether an entry is left.
func (c *cursor) fill() bool {
	if len(c.ready) > 0 || c.unread.start == c.unread.end {
		return len(c.ready) > 0
	}
	rest := c.unread
	c.ready, c.unread.start = c.buffer[:0], rest.end
	c.entries.AscendRange(entry{key: rest.start}, entry{key: rest.end}, func(e entry) bool {
		if len(c.ready) == len(c.buffer) {
			c.unread.start = e.key
			return false
		}
		c.ready = append(c.ready, e)
		return true
	})
	return len(c.ready) > 0
}
