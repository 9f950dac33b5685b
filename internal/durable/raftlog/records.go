package raftlog

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"

	"shardkv/internal/protocol"
)

// A snapshot is a SnapshotHeader, the Machine's records and Done. Each is a
// 4-byte length, a CRC-32C of every record up to and including it, and the
// message. The running checksum also catches records lost or out of order.
const recordHeaderBytes = 8

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func writeRecords(ctx context.Context, w io.Writer, header *protocol.SnapshotHeader, records iter.Seq2[protocol.Message, error]) (size int, err error) {
	var buffer []byte
	var checksum uint32
	write := func(record protocol.Message) error {
		buffer = protocol.AppendEncoded(append(buffer[:0], make([]byte, recordHeaderBytes)...), record)
		checksum = crc32.Update(checksum, castagnoli, buffer[recordHeaderBytes:])
		binary.BigEndian.PutUint32(buffer, uint32(len(buffer)-recordHeaderBytes))
		binary.BigEndian.PutUint32(buffer[4:], checksum)
		written, err := w.Write(buffer)
		size += written
		return errors.Join(err, ctx.Err())
	}
	if err := write(header); err != nil {
		return size, err
	}
	for record, err := range records {
		if err != nil {
			return size, err
		}
		if err := write(record); err != nil {
			return size, err
		}
	}
	err = write(&protocol.Done{})
	return size, err
}

type recordReader struct {
	from     io.Reader
	buffer   bytes.Buffer
	checksum uint32
	size     int
}

func newRecordReader(from io.Reader) *recordReader { return &recordReader{from: bufio.NewReader(from)} }

func (r *recordReader) next() (protocol.Message, error) {
	var header [recordHeaderBytes]byte
	_, err := io.ReadFull(r.from, header[:])
	r.buffer.Reset()
	if err == nil {
		// The buffer grows with what is there, since the length may be the damage.
		_, err = io.CopyN(&r.buffer, r.from, int64(binary.BigEndian.Uint32(header[:])))
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("it is cut short")
	}
	if err != nil {
		return nil, err
	}
	r.checksum = crc32.Update(r.checksum, castagnoli, r.buffer.Bytes())
	if r.checksum != binary.BigEndian.Uint32(header[4:]) {
		return nil, fmt.Errorf("the checksum is wrong at byte %d", r.size)
	}
	r.size += recordHeaderBytes + r.buffer.Len()
	return protocol.Decode(r.buffer.Bytes())
}

func (r *recordReader) header(index uint64) (*protocol.SnapshotHeader, error) {
	header, err := protocol.Expect[*protocol.SnapshotHeader](r.next())
	if err == nil && header.Index != index {
		err = fmt.Errorf("it says that it is snapshot %d", header.Index)
	}
	return header, err
}

// records yields the Machine's records, and an error unless Done ends them.
func (r *recordReader) records() iter.Seq2[protocol.Message, error] {
	return func(yield func(protocol.Message, error) bool) {
		for {
			record, err := r.next()
			if _, done := record.(*protocol.Done); done || !yield(record, err) || err != nil {
				return
			}
		}
	}
}

func (r *recordReader) verify(index uint64) error {
	if _, err := r.header(index); err != nil {
		return err
	}
	for _, err := range r.records() {
		if err != nil {
			return err
		}
	}
	return nil
}
