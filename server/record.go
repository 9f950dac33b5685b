package server

import (
	"encoding/binary"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// A record is an item as the tree keeps it. Following a pointer is most of the
// cost of a search, so the start of the key's position stands in the record
// itself, and the key and the value share one allocation.
type record struct {
	head      uint64 // the position's first eight bytes
	neck      uint32 // and the next four
	keyLength uint32
	data      string // the key, then the value
	tag       uint64
}

// newRecord takes data that starts with a key of the given length.
func newRecord(data string, keyLength int, tag uint64) record {
	var start [12]byte
	keyspace.CopyPosition(start[:], data[:keyLength])
	return record{binary.BigEndian.Uint64(start[:]), binary.BigEndian.Uint32(start[8:]), uint32(keyLength), data, tag}
}

// probe returns what to search the tree for.
func probe(key string) record { return newRecord(key, len(key), 0) }

func (r record) item() protocol.Item {
	return protocol.Item{Key: r.data[:r.keyLength], Value: r.data[r.keyLength:], Tag: r.tag}
}

func (r record) less(other record) bool {
	switch {
	case r.head != other.head:
		return r.head < other.head
	case r.neck != other.neck:
		return r.neck < other.neck
	}
	return keyspace.Less(r.data[:r.keyLength], other.data[:other.keyLength])
}
