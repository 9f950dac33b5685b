package server

import (
	"encoding/binary"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// A record is an item as the tree keeps it. Cache misses are most of the cost of
// a search, so it is half a cache line, it has the start of the key's position in
// it, and the rest of the item is one allocation.
type record struct {
	head      uint64 // the position's first eight bytes
	neck      uint32 // and the next four
	keyLength uint32
	data      string // the key, the tag and the value
}

const tagBytes = 8

func pack(item protocol.Row) record {
	var tag [tagBytes]byte
	binary.LittleEndian.PutUint64(tag[:], item.Tag)
	r := probe(item.Key)
	r.data = item.Key + string(tag[:]) + item.Value
	return r
}

// probe returns what to search the tree for.
func probe(key string) record {
	var start [12]byte
	keyspace.CopyPosition(start[:], key)
	return record{binary.BigEndian.Uint64(start[:]), binary.BigEndian.Uint32(start[8:]), uint32(len(key)), key}
}

func (r record) key() string { return r.data[:r.keyLength] }

// unpack undoes pack. The zero record is the zero Item.
func (r record) unpack() protocol.Row {
	if r.data == "" {
		return protocol.Row{}
	}
	rest := r.data[r.keyLength:]
	return protocol.Row{Key: r.key(), Value: rest[tagBytes:], Tag: binary.LittleEndian.Uint64([]byte(rest[:tagBytes]))}
}

func (r record) less(other record) bool {
	switch {
	case r.head != other.head:
		return r.head < other.head
	case r.neck != other.neck:
		return r.neck < other.neck
	}
	return keyspace.Less(r.key(), other.key())
}
