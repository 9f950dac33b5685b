package store

import (
	"encoding/binary"
	"unsafe"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// A record is a row as the B-tree keeps it. Cache misses are most of the cost of
// a search. So a record is only 24 bytes, it has the start of the key's position
// inside it, and the rest of the row is one allocation.
type record struct {
	prefix uint64 // the position's first eight bytes
	// packed has the fields that the constants below describe. As one number, it
	// lets Go compare two records in registers.
	packed uint64
	start  *byte // of the data. A string would be the same, with eight more bytes for its length.
}

// The fields of record.packed, from its lowest bit.
const (
	maxDataLength  = 1<<16 - 1
	keyLengthShift = 16
	maxKeyLength   = 1<<15 - 1
	largeBit       = 1 << 31 // The value is not in the data: see largeValue.
	columnShift    = 32
	prefix2Shift   = 40 // the position's next three bytes
)

const (
	tagBytes = 8
	// A value of this size is large. Any smaller one fits in a record with any key.
	largeValueBytes = maxDataLength - maxKeyLength - tagBytes
)

func (r record) prefix2() uint64         { return r.packed >> prefix2Shift }
func (r record) column() protocol.Column { return protocol.Column(r.packed >> columnShift) }
func (r record) isLarge() bool           { return r.packed&largeBit != 0 }
func (r record) keyLength() int          { return int(r.packed >> keyLengthShift & maxKeyLength) }

// data returns the key, the tag and the value.
func (r record) data() string { return unsafe.String(r.start, r.packed&maxDataLength) }

// searchFor returns a record that sorts where the row does. Its data is only the key.
func searchFor(id protocol.RowID) record {
	// No stored key is nearly this long, so a bound that is cut here sorts as before.
	key := id.Key[:min(len(id.Key), maxKeyLength)]
	var position [12]byte
	keyspace.CopyPosition(position[:], key)
	prefix2 := uint64(binary.BigEndian.Uint32(position[8:]) >> 8)
	length := uint64(len(key))
	return record{
		prefix: binary.BigEndian.Uint64(position[:]),
		packed: prefix2<<prefix2Shift | uint64(id.Column)<<columnShift | length<<keyLengthShift | length,
		start:  unsafe.StringData(key),
	}
}

func pack(row protocol.Row) record {
	var tag [tagBytes]byte
	binary.LittleEndian.PutUint64(tag[:], row.Tag)
	r := searchFor(row.ID())
	if len(row.Value) >= largeValueBytes {
		r.packed |= largeBit
		row.Value = ""
	}
	data := r.key() + string(tag[:]) + row.Value
	r.start = unsafe.StringData(data)
	r.packed = r.packed&^maxDataLength | uint64(len(data))
	return r
}

func (r record) unpack() protocol.Row {
	rest := r.data()[r.keyLength():]
	tag := binary.LittleEndian.Uint64([]byte(rest[:tagBytes]))
	return protocol.Row{Key: r.key(), Column: r.column(), Tag: tag, Value: rest[tagBytes:]}
}

func (r record) key() string { return r.data()[:r.keyLength()] }

func (r record) id() protocol.RowID { return protocol.RowID{Key: r.key(), Column: r.column()} }

func (r record) less(other record) bool {
	switch {
	case r.prefix != other.prefix:
		return r.prefix < other.prefix
	case r.prefix2() != other.prefix2():
		return r.prefix2() < other.prefix2()
	case r.key() == other.key():
		return r.column() < other.column()
	}
	return keyspace.Less(r.key(), other.key())
}

// touch brings the start of each record's data into the processor's cache.
//
//go:noinline
func touch(records []record) (sum byte) {
	for _, r := range records {
		sum += *r.start
	}
	return sum
}
