package wal

import "hash/crc32"

// frameSize is that of a record's length and checksum. Each sector has its own
// checksum too, but a torn write may lie over the remains of another.
const frameSize = 8 + checksumSize

// A record is one write to the log. All but its entries is repeated in every
// record, so an old segment holds nothing else that is still needed.
type record struct {
	Contents
	oldest uint64 // the first sector of the oldest record that still counts
}

func (r *record) numbers() []*uint64 {
	id := &r.Identity
	return []*uint64{&r.oldest, &r.State.Term, &r.State.Vote, &r.State.Commit, &r.Snapshot, &id.Size, &id.MemberID, &id.GroupID, &id.Ring}
}

func (r *record) texts() []*string {
	return []*string{&r.Identity.Role, &r.Identity.Name, &r.Identity.Address}
}

// encode overwrites buffer.
func (r *record) encode(buffer []byte) []byte {
	buffer = append(buffer[:0], make([]byte, frameSize)...)
	for _, number := range r.numbers() {
		buffer = bigEndian.AppendUint64(buffer, *number)
	}
	for _, text := range r.texts() {
		buffer = append(bigEndian.AppendUint32(buffer, uint32(len(*text))), *text...)
	}
	for _, entry := range r.Entries {
		buffer = bigEndian.AppendUint64(bigEndian.AppendUint64(buffer, entry.Index), entry.Term)
		buffer = append(bigEndian.AppendUint32(append(buffer, entry.Kind), uint32(len(entry.Data))), entry.Data...)
	}
	bigEndian.PutUint64(buffer, uint64(len(buffer)-frameSize))
	bigEndian.PutUint32(buffer[8:], crc32.Checksum(buffer[frameSize:], castagnoli))
	return buffer
}

// unframe returns the body of the record that pieces begin with, if it is all there.
func unframe(pieces []byte) (body []byte, whole bool) {
	size := bigEndian.Uint64(pieces)
	if size > uint64(len(pieces)-frameSize) {
		return nil, false
	}
	body = pieces[frameSize:][:size]
	return body, bigEndian.Uint32(pieces[8:]) == crc32.Checksum(body, castagnoli)
}

// decodeRecord returns entries that share memory with body.
func decodeRecord(body []byte) (r record, ok bool) {
	f := fields{rest: body}
	for _, number := range r.numbers() {
		*number = f.number(8)
	}
	for _, text := range r.texts() {
		*text = string(f.bytes(f.number(4)))
	}
	for len(f.rest) > 0 {
		r.Entries = append(r.Entries, Entry{Index: f.number(8), Term: f.number(8), Kind: uint8(f.number(1)), Data: f.bytes(f.number(4))})
	}
	return r, !f.short
}

// fields reads a record's body, and yields zeros once that has run out.
type fields struct {
	rest  []byte
	short bool
}

func (f *fields) bytes(size uint64) (field []byte) {
	if size > uint64(len(f.rest)) {
		f.rest, f.short = nil, true
	} else if size > 0 {
		field, f.rest = f.rest[:size:size], f.rest[size:]
	}
	return field
}

func (f *fields) number(size uint64) (n uint64) {
	for _, b := range f.bytes(size) {
		n = n<<8 | uint64(b)
	}
	return n
}
