package wal

import (
	"encoding/binary"
	"hash/crc32"
)

// The log is a row of numbered sectors. A crash leaves a sector old or new, and
// every one has a checksum, even before its first use. So a torn write is made
// of sound sectors, and an unsound one, zeroed or not, is always damage.
const (
	sectorSize   = 512
	checksumSize = 4
	pieceSize    = sectorSize - checksumSize - 8 - 8
)

var (
	bigEndian  = binary.BigEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// A sector holds a piece of one record. The zero sector is a blank.
type sector struct {
	start uint64 // the number of the record's first sector
	end   uint64 // of the log's segments, when the record was written
	piece []byte
}

// appendTo encodes s for a place in a segment, counted from the start of its file.
func (s sector) appendTo(buffer []byte, place uint64) []byte {
	buffer = append(buffer, make([]byte, sectorSize)...)
	raw := buffer[len(buffer)-sectorSize:]
	bigEndian.PutUint64(raw[checksumSize:], s.start)
	bigEndian.PutUint64(raw[checksumSize+8:], s.end)
	copy(raw[sectorSize-pieceSize:], s.piece)
	bigEndian.PutUint32(raw, sectorChecksum(raw, place))
	return buffer
}

func parseSector(raw []byte, place uint64) (s sector, sound bool) {
	s = sector{bigEndian.Uint64(raw[checksumSize:]), bigEndian.Uint64(raw[checksumSize+8:]), raw[sectorSize-pieceSize:]}
	return s, bigEndian.Uint32(raw) == sectorChecksum(raw, place)
}

func sectorChecksum(raw []byte, place uint64) uint32 {
	return crc32.Checksum(raw[checksumSize:], castagnoli) ^ uint32(place)
}

// sectorsFor returns how many sectors a record of size bytes takes.
func sectorsFor(size int) uint64 { return uint64((size + pieceSize - 1) / pieceSize) }
