package backup

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"math"
	"time"

	"shardkv/common"
	"shardkv/internal/ctl/bulk"
)

// This file is the format of a backup, which docs/contribute/formats.md describes.
// After the first line come blocks: the header, the keys, and an empty block as the end.

const (
	format     = 1
	formatLine = "shardkv backup, format %d\n"

	headerBytes = 16
	// A block ends with the entry that brings it to this size. So one MultiPut can take a block.
	blockBytes   = 256 << 10
	largestBlock = blockBytes + common.MaxKeyBytes + common.MaxValueBytes + 3*binary.MaxVarintLen64
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Header says which backup a file is.
type Header struct {
	ID      uint64 // drawn at random
	TakenAt time.Time
}

// A writer writes one file. Like a bufio.Writer, it keeps its first error.
type writer struct {
	to       *bufio.Writer
	block    []byte
	checksum uint32
}

func newWriter(to io.Writer, header Header) *writer {
	w := &writer{to: bufio.NewWriter(to)}
	fmt.Fprintf(w.to, formatLine, format)
	w.block = binary.BigEndian.AppendUint64(w.block, header.ID)
	w.block = binary.BigEndian.AppendUint64(w.block, uint64(header.TakenAt.UnixNano()))
	_ = w.endBlock() // The next block reports the error.
	return w
}

func (w *writer) add(entry bulk.Entry) error {
	for _, text := range []string{entry.Key, entry.Value} {
		w.block = binary.AppendUvarint(w.block, uint64(len(text)))
		w.block = append(w.block, text...)
	}
	deadline := uint64(0)
	if !entry.Deadline.IsZero() {
		deadline = uint64(entry.Deadline.UnixNano())
	}
	w.block = binary.AppendUvarint(w.block, deadline)
	if len(w.block) < blockBytes {
		return nil
	}
	return w.endBlock()
}

// endBlock writes a block. Its checksum covers the blocks before it too, so it also
// catches a block that is missing, repeated or out of order.
func (w *writer) endBlock() error {
	length := binary.BigEndian.AppendUint32(nil, uint32(len(w.block)))
	w.checksum = crc32.Update(crc32.Update(w.checksum, castagnoli, length), castagnoli, w.block)
	_, _ = w.to.Write(binary.BigEndian.AppendUint32(length, w.checksum))
	_, err := w.to.Write(w.block)
	w.block = w.block[:0]
	return err
}

// finish writes the end. A file without it is never taken for a backup.
func (w *writer) finish() error {
	if len(w.block) > 0 {
		_ = w.endBlock() // Flush reports the error.
	}
	_ = w.endBlock()
	return w.to.Flush()
}

// A Reader reads one file, and has only one block in memory.
type Reader struct {
	Header
	from     *bufio.Reader
	block    bytes.Buffer
	checksum uint32
	offset   int // of the next block
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("the file is damaged: %s; use another copy of it, or another backup", fmt.Sprintf(format, args...))
}

// NewReader reads the start of a file.
func NewReader(from io.Reader) (*Reader, error) {
	r := &Reader{from: bufio.NewReader(from)}
	line, err := r.from.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return nil, err
	}
	var found uint64
	if _, err := fmt.Sscanf(string(line), formatLine, &found); err == nil && found > format {
		return nil, fmt.Errorf("the file has format %d, and this program reads only format %d; use the newer kvctl that wrote it", found, format)
	}
	if string(line) != fmt.Sprintf(formatLine, format) {
		return nil, errors.New("the file is no backup, or its start is damaged; name a file of kvctl backup, or use kvctl import for an export")
	}
	r.offset = len(line)
	header, err := r.nextBlock()
	if err != nil {
		return nil, err
	}
	if len(header) != headerBytes {
		return nil, damaged("it has no header")
	}
	r.ID, r.TakenAt = binary.BigEndian.Uint64(header), time.Unix(0, int64(binary.BigEndian.Uint64(header[8:])))
	return r, nil
}

// Batches yields the keys of each block. The file is whole only if it yields no error.
func (r *Reader) Batches() iter.Seq2[[]bulk.Entry, error] {
	return func(yield func([]bulk.Entry, error) bool) {
		for {
			batch, err := r.nextBatch()
			if len(batch) == 0 && err == nil {
				return
			}
			if !yield(batch, err) || err != nil {
				return
			}
		}
	}
}

// nextBatch returns no keys at the end of the file.
func (r *Reader) nextBatch() (batch []bulk.Entry, err error) {
	start := r.offset
	block, err := r.nextBlock()
	if err != nil {
		return nil, err
	}
	if len(block) == 0 {
		return nil, r.checkEnd()
	}
	for rest := (fields{data: block}); len(rest.data) > 0; {
		isPastLimit := len(block)-len(rest.data) >= blockBytes
		entry := bulk.Entry{Key: rest.text(common.MaxKeyBytes), Value: rest.text(common.MaxValueBytes)}
		if deadline := rest.number(math.MaxInt64); deadline != 0 {
			entry.Deadline = time.Unix(0, int64(deadline))
		}
		if rest.failed || isPastLimit || entry.Key == "" {
			return nil, damaged("the block at byte %d is malformed", start)
		}
		batch = append(batch, entry)
	}
	return batch, nil
}

func (r *Reader) checkEnd() error {
	_, err := r.from.ReadByte()
	switch {
	case err == nil:
		return damaged("it goes on after its end, at byte %d", r.offset)
	case errors.Is(err, io.EOF):
		return nil
	}
	return err
}

func (r *Reader) nextBlock() ([]byte, error) {
	var start [8]byte
	_, err := io.ReadFull(r.from, start[:])
	length := binary.BigEndian.Uint32(start[:])
	r.block.Reset()
	if err == nil && length > largestBlock {
		return nil, damaged("the block at byte %d is too long", r.offset)
	}
	if err == nil {
		_, err = io.CopyN(&r.block, r.from, int64(length))
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, damaged("it is cut short")
	}
	if err != nil {
		return nil, err
	}
	r.checksum = crc32.Update(crc32.Update(r.checksum, castagnoli, start[:4]), castagnoli, r.block.Bytes())
	if r.checksum != binary.BigEndian.Uint32(start[4:]) {
		return nil, damaged("the block at byte %d fails its checksum", r.offset)
	}
	r.offset += len(start) + r.block.Len()
	return r.block.Bytes(), nil
}

// fields is what is left of a block.
type fields struct {
	data   []byte
	failed bool
}

func (f *fields) number(limit uint64) uint64 {
	number, size := binary.Uvarint(f.data)
	if size <= 0 || number > limit {
		f.failed = true
		return 0
	}
	f.data = f.data[size:]
	return number
}

func (f *fields) text(limit uint64) string {
	length := f.number(limit)
	if length > uint64(len(f.data)) {
		f.failed = true
		return ""
	}
	text := string(f.data[:length])
	f.data = f.data[length:]
	return text
}
