package diskstore

import (
	"encoding/binary"
	"errors"
	"strings"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// This file is how rows are written as Pebble's keys and values, which Pebble orders by
// their bytes. It is a stored format: docs/contribute/formats.md describes it.

// Each of Pebble's keys begins with one of these. Every one sorts between firstKey and endKey.
const (
	firstKey    = "a"
	indexPrefix = "i"
	markKey     = "m"
	rowPrefix   = "r"
	endKey      = "s"

	indexValue = "1" // An empty value would mean a deletion.
	tagBytes   = 8
)

var errDamaged = errors.New("the disk store is damaged; restore a backup, or replace this member")

// rowKey sorts as rows must: by position, then by key, then by column.
//
// The position comes first. It ends with two zeros, so a zero inside it is followed by 255.
// Then comes a bit for each byte of the key, which is set for a letter in lower case.
func rowKey(id protocol.RowID) string {
	var scratch [64]byte
	encoded := append(scratch[:0], rowPrefix...)
	for i := range len(id.Key) {
		switch c := id.Key[i]; {
		case c == 0:
			encoded = append(encoded, 0, 0xff)
		case isLower(c):
			encoded = append(encoded, c-caseDistance)
		default:
			encoded = append(encoded, c)
		}
	}
	encoded = append(encoded, 0, 0)
	for i := range len(id.Key) {
		if i%8 == 0 {
			encoded = append(encoded, 0)
		}
		if isLower(id.Key[i]) {
			encoded[len(encoded)-1] |= 0x80 >> (i % 8)
		}
	}
	return string(append(encoded, byte(id.Column)))
}

const caseDistance = 'a' - 'A'

func isLower(c byte) bool { return 'a' <= c && c <= 'z' }

func idOf(encoded string) (protocol.RowID, error) {
	escaped, rest, _ := strings.Cut(strings.TrimPrefix(encoded, rowPrefix), "\x00\x00")
	position := strings.ReplaceAll(escaped, "\x00\xff", "\x00")
	if len(rest) != (len(position)+7)/8+1 {
		return protocol.RowID{}, errDamaged
	}
	var key strings.Builder
	key.Grow(len(position))
	for i := range len(position) {
		c := position[i]
		if rest[i/8]&(0x80>>(i%8)) != 0 {
			c += caseDistance
		}
		key.WriteByte(c)
	}
	return protocol.RowID{Key: key.String(), Column: protocol.Column(rest[len(rest)-1])}, nil
}

// rowValue is the tag, and then the value.
func rowValue(row protocol.Row) string {
	var tag [tagBytes]byte
	binary.BigEndian.PutUint64(tag[:], row.Tag)
	return string(tag[:]) + row.Value
}

func rowOf(id protocol.RowID, value string) (protocol.Row, error) {
	if len(value) < tagBytes {
		return protocol.Row{}, errDamaged
	}
	return protocol.Row{Key: id.Key, Column: id.Column, Tag: binary.BigEndian.Uint64([]byte(value[:tagBytes])), Value: value[tagBytes:]}, nil
}

func decodeRow(e entry) (protocol.Row, error) {
	id, err := idOf(e.key)
	if err != nil {
		return protocol.Row{}, err
	}
	return rowOf(id, e.value)
}

// indexKey is the column, the tag and the key of a row that is not a value: see store.Source.Extras.
func indexKey(row protocol.Row) string {
	return string(binary.BigEndian.AppendUint64([]byte{indexPrefix[0], byte(row.Column)}, row.Tag)) + row.Key
}

func decodeIndex(e entry) (protocol.Row, error) {
	const keyAt = len(indexPrefix) + 1 + tagBytes
	if len(e.key) < keyAt {
		return protocol.Row{}, errDamaged
	}
	return protocol.Row{Column: protocol.Column(e.key[1]), Tag: binary.BigEndian.Uint64([]byte(e.key[2:keyAt])), Key: e.key[keyAt:]}, nil
}

// A keyRange is Pebble's keys from start up to, but not including, end.
type keyRange struct{ start, end string }

func rangeOf(span keyspace.Span) keyRange {
	r := keyRange{rowKey(protocol.RowID{Key: span.Start}), endKey}
	if span.End != "" {
		r.end = rowKey(protocol.RowID{Key: span.End})
	}
	return r
}
