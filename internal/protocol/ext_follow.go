package protocol

import "shardkv/internal/keyspace"

func init() {
	register[Follow](18, addedInVersion2)
	register[Followed](19, addedInVersion2)
}

// Follow asks for the selected keys of some spans that have changed since a
// bookmark. The server waits a while if there are none. Its reply is Followed.
type Follow struct {
	Config    uint64
	Selection keyspace.Selection
	Spans     []keyspace.Span
	Since     Bookmark
}

func (m *Follow) fields(c *codec) {
	c.uint(&m.Config)
	c.string(&m.Selection.Prefix)
	c.span(&m.Selection.Span)
	c.spans(&m.Spans)
	m.Since.fields(c)
}

// A Bookmark is a place in one process's list of changed keys.
type Bookmark struct {
	List      uint64 // a random number, which is new for each list
	ChangedIn uint64 // the last config that changed what the server holds
	Next      uint64 // how many changes have been seen
}

func (b *Bookmark) fields(c *codec) {
	c.uint(&b.List)
	c.uint(&b.ChangedIn)
	c.uint(&b.Next)
}

// Followed is some changed keys, placed, as they are now.
type Followed struct {
	// Afresh says that the bookmark was of no use. The follower must scan the
	// spans, and then go on from the new bookmark.
	Afresh   bool
	Bookmark Bookmark
	Rows     []Row
	Deleted  []string
}

func (m *Followed) fields(c *codec) {
	c.bool(&m.Afresh)
	m.Bookmark.fields(c)
	list(c, &m.Rows, (*Row).fields)
	c.strings(&m.Deleted)
}
