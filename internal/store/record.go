package store

import (
	"encoding/binary"
	"math"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// A record is a row as the B-tree keeps it. Cache misses are most of the cost of
// a search. So a record is half a cache line, it has the start of the key's
// position inside it, and the rest of the row is one allocation.
type record struct {
	prefix uint64 // the position's first eight bytes
	// packed has the position's next four bytes, then the key's length, and then
	// the column. As one number, it lets Go compare two records in registers.
	packed uint64
	data   string // the key, the tag and the value
}

func (r record) prefix2() uint32         { return uint32(r.packed >> 32) }
func (r record) keyLength() int          { return int(uint16(r.packed >> 16)) }
func (r record) column() protocol.Column { return protocol.Column(r.packed) }

const tagBytes = 8

// searchFor returns a record that sorts where the row does.
func searchFor(id protocol.RowID) record {
	// No stored key is nearly this long, so a bound that is cut here sorts as before.
	key := id.Key[:min(len(id.Key), math.MaxUint16)]
	var start [12]byte
	keyspace.CopyPosition(start[:], key)
	packed := uint64(binary.BigEndian.Uint32(start[8:]))<<32 | uint64(len(key))<<16 | uint64(id.Column)
	return record{prefix: binary.BigEndian.Uint64(start[:]), packed: packed, data: key}
}

func pack(row protocol.Row) record {
	var tag [tagBytes]byte
	binary.LittleEndian.PutUint64(tag[:], row.Tag)
	r := searchFor(row.ID())
	r.data = r.key() + string(tag[:]) + row.Value
	return r
}

func (r record) unpack() protocol.Row {
	rest := r.data[r.keyLength():]
	tag := binary.LittleEndian.Uint64([]byte(rest[:tagBytes]))
	return protocol.Row{Key: r.key(), Column: r.column(), Tag: tag, Value: rest[tagBytes:]}
}

func (r record) key() string { return r.data[:r.keyLength()] }

func (r record) id() protocol.RowID { return protocol.RowID{Key: r.key(), Column: r.column()} }

func (r record) less(other record) bool {
	switch {
	case r.prefix != other.prefix:
		return r.prefix < other.prefix
	case r.prefix2() != other.prefix2():
		return r.prefix2() < other.prefix2()
	case r.column() != other.column() && r.key() == other.key():
		return r.column() < other.column()
	}
	return keyspace.Less(r.key(), other.key())
}
