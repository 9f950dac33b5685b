package protocol

import "google.golang.org/protobuf/encoding/protowire"

// This file is how the protocol grows without breaking older programs.
//
// Version 1 knows a message's fields by their order, so it cannot skip a field
// that it does not know. Those fields are frozen. Anything newer is a tagged
// field: it follows the frozen fields, with a number that says what it is, in
// the wire format of Protocol Buffers. Three rules keep the versions apart:
//
//  1. A message whose tagged fields are all zero has exactly its bytes of version 1.
//  2. Any other message has taggedBit set in its first byte. It is sent only to a
//     peer that is known to read it, and logged only once the cluster is upgraded.
//  3. A reader skips a tagged field that it does not know.

// The versions of the protocol, which are also the versions of a cluster.
const (
	Version1      = 1
	Version2      = 2 // adds tagged fields, and rows in other columns than the value
	NewestVersion = Version2
)

const taggedBit = 0x80

// senderVersionField may be in any message. A message's own fields start at 2.
const senderVersionField = 1

// A taggedMessage has fields that version 1 lacks.
type taggedMessage interface {
	Message
	taggedFields(t *tags)
}

// NeededVersion returns the oldest version that can read m.
func NeededVersion(m Message) uint64 {
	if has(m, addedInVersion2) || len(Body{Message: m}.taggedBytes()) > 0 {
		return Version2
	}
	return Version1
}

// AnnouncesVersion reports whether the sender of request should say which
// version it speaks, if the peer can read that.
func AnnouncesVersion(request Message) bool {
	if read, isRead := request.(*Read); isRead {
		return read.Detailed
	}
	return has(request, announcesVersion) || NeededVersion(request) > Version1
}

// tags passes over a message's tagged fields, to write them or to read them.
// A field that is zero is not written.
type tags struct {
	reading bool
	data    []byte // what has been written, or all that there is to read
	failed  bool
}

func (b Body) taggedBytes() []byte {
	m, isTagged := b.Message.(taggedMessage)
	if common, isCommon := b.Message.(interface{ hasTags() bool }); isCommon {
		isTagged = common.hasTags() // This saves the commonest messages an allocation.
	}
	if !isTagged && b.SenderVersion == 0 {
		return nil
	}
	t, version := &tags{}, b.SenderVersion
	t.uint(senderVersionField, &version)
	if isTagged {
		m.taggedFields(t)
	}
	return t.data
}

// readTagged fills in b's tagged fields, and reports whether they are well formed.
func (b *Body) readTagged(data []byte) bool {
	t := &tags{reading: true, data: data}
	t.uint(senderVersionField, &b.SenderVersion)
	if m, isTagged := b.Message.(taggedMessage); isTagged {
		m.taggedFields(t)
	}
	return !t.failed
}

// each calls read with the bytes of each occurrence of one field.
func (t *tags) each(wanted protowire.Number, wantedType protowire.Type, read func(value []byte)) {
	for rest := t.data; len(rest) > 0; {
		number, wireType, size := protowire.ConsumeField(rest)
		if size < 0 || number == wanted && wireType != wantedType {
			t.failed = true
			return
		}
		if number == wanted {
			_, _, tagSize := protowire.ConsumeTag(rest)
			read(rest[tagSize:size])
		}
		rest = rest[size:]
	}
}

func (t *tags) uint(number protowire.Number, v *uint64) {
	if t.reading {
		t.each(number, protowire.VarintType, func(value []byte) {
			*v, _ = protowire.ConsumeVarint(value)
		})
	} else if *v != 0 {
		t.data = protowire.AppendTag(t.data, number, protowire.VarintType)
		t.data = protowire.AppendVarint(t.data, *v)
	}
}

func (t *tags) bool(number protowire.Number, v *bool) {
	var bit uint64
	if *v {
		bit = 1
	}
	t.uint(number, &bit)
	if t.reading {
		*v = bit != 0
	}
}

func (t *tags) string(number protowire.Number, v *string) {
	if t.reading {
		t.each(number, protowire.BytesType, func(value []byte) {
			*v, _ = protowire.ConsumeString(value)
		})
	} else if *v != "" {
		t.strings(number, &[]string{*v})
	}
}

func (t *tags) strings(number protowire.Number, v *[]string) {
	if t.reading {
		t.each(number, protowire.BytesType, func(value []byte) {
			text, _ := protowire.ConsumeString(value)
			if len(*v) == maxList {
				t.failed = true
				return
			}
			*v = append(*v, text)
		})
		return
	}
	for _, text := range *v {
		t.data = protowire.AppendTag(t.data, number, protowire.BytesType)
		t.data = protowire.AppendString(t.data, text)
	}
}

// columns codes the column of each of n rows, as one byte for each.
func (t *tags) columns(number protowire.Number, n int, column func(i int) *Column) {
	if t.reading {
		t.each(number, protowire.BytesType, func(value []byte) {
			packed, _ := protowire.ConsumeBytes(value)
			if len(packed) != n {
				t.failed = true
				return
			}
			for i, c := range packed {
				*column(i) = Column(c)
			}
		})
		return
	}
	var packed []byte
	for i := range n {
		if c := *column(i); c != ValueColumn {
			if packed == nil {
				packed = make([]byte, n)
			}
			packed[i] = byte(c)
		}
	}
	if packed != nil {
		t.data = protowire.AppendTag(t.data, number, protowire.BytesType)
		t.data = protowire.AppendBytes(t.data, packed)
	}
}

// packed codes a number for each of n elements.
func (t *tags) packed(number protowire.Number, n int, element func(i int) *uint64) {
	if t.reading {
		t.each(number, protowire.BytesType, func(value []byte) {
			rest, _ := protowire.ConsumeBytes(value)
			for i := range n {
				v, size := protowire.ConsumeVarint(rest)
				if size < 0 {
					t.failed = true
					return
				}
				*element(i), rest = v, rest[size:]
			}
		})
		return
	}
	var all []byte
	for i := range n {
		all = protowire.AppendVarint(all, *element(i))
	}
	t.data = protowire.AppendTag(t.data, number, protowire.BytesType)
	t.data = protowire.AppendBytes(t.data, all)
}
