package protocol

import "shardkv/internal/keyspace"

// These are the requests about whole spans of keys.

func init() {
	register[Dump](13, announcesVersion)
	register[Page](14)
	register[Count](15)
	register[Counted](16)
	register[Scan](17, announcesVersion)
}

// Count asks how many keys the spans have. Its reply is Counted.
type Count struct {
	Config uint64
	Spans  []keyspace.Span
}

func (m *Count) fields(c *codec) { c.uint(&m.Config); c.spans(&m.Spans) }

// Counted is a number of keys.
type Counted struct{ Keys uint64 }

func (m *Counted) fields(c *codec) { c.uint(&m.Keys) }

// Scan asks for a Page of the selected keys.
type Scan struct {
	Config    uint64
	Selection keyspace.Selection
	From      string // a placed key, or a position
	Limit     uint64
	Bare      bool // no values are wanted

	ForFollower bool // It may be kept waiting, so that it does not slow the writers.
}

func (m *Scan) taggedFields(t *tags) { t.bool(2, &m.ForFollower) }

func (m *Scan) fields(c *codec) {
	c.uint(&m.Config)
	c.string(&m.Selection.Prefix)
	c.span(&m.Selection.Span)
	c.string(&m.From)
	c.uint(&m.Limit)
	c.bool(&m.Bare)
}

// Dump asks for a Page of what a server holds, from a key on. It needs no
// controller, and is how keys leave a cluster that has lost its own.
type Dump struct{ From string }

func (m *Dump) fields(c *codec) { c.string(&m.From) }

// PageBytes is the size at which a Page ends.
const PageBytes = 1 << 20

// A Page is some of a server's values, in order.
type Page struct {
	Placement keyspace.Placement // by which the rows' keys are placed
	Rows      []Row
	Next      string // where the next page starts; empty after the last
	Copies    []Copy // on the first page of a Dump only

	// Extra has the rows in other columns, for a caller that speaks version 2. A Scan
	// gets its keys' deadlines. A Dump gets them all, also at keys with no value.
	Extra []Row
}

func (m *Page) taggedFields(t *tags) {
	var keys, values []string
	for _, row := range m.Extra {
		keys, values = append(keys, row.Key), append(values, row.Value)
	}
	t.strings(2, &keys)
	t.strings(3, &values)
	if len(keys) != len(values) {
		t.failed = true
		return
	}
	if t.reading {
		for i, key := range keys {
			m.Extra = append(m.Extra, Row{Key: key, Value: values[i]})
		}
	}
	if len(m.Extra) > 0 {
		t.columns(4, len(m.Extra), func(i int) *Column { return &m.Extra[i].Column })
		t.packed(5, len(m.Extra), func(i int) *uint64 { return &m.Extra[i].Tag })
	}
}

func (m *Page) fields(c *codec) {
	c.placement(&m.Placement)
	list(c, &m.Rows, (*Row).fields)
	c.string(&m.Next)
	list(c, &m.Copies, func(p *Copy, c *codec) { c.span(&p.Span); c.uint(&p.AsOf) })
}

// A Copy is a span whose keys a server has in full.
type Copy struct {
	Span keyspace.Span
	// AsOf is the move that the copy is frozen or staged for, or the largest
	// number if it is being served. Of several copies, the highest is the newest.
	AsOf uint64
}
