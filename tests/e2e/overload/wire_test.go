package overload

import (
	"encoding/binary"
	"net"
	"sync"

	"github.com/stretchr/testify/require"

	"shardkv/internal/protocol"
)

// This file speaks the wire format by hand, since no real client misbehaves.

const greeting = "shardkv\x01"

func frame(request protocol.Message) []byte {
	body := protocol.Encode(request)
	header := binary.BigEndian.AppendUint32(nil, uint32(len(body)))
	return append(binary.BigEndian.AppendUint64(header, 1), body...)
}

func writeFrame(op protocol.Op, key, value string) []byte {
	requestID := protocol.RequestID{Caller: protocol.NewID(), Seq: 1}
	return frame(&protocol.Write{RequestID: requestID, Op: op, Keys: []string{key}, Values: []string{value}})
}

// sendAndWait sends data on a new connection, as fast as the server takes it.
// It never reads, and stays connected until the test ends.
func (s *target) sendAndWait(data []byte) {
	s.t.Helper()
	conn, err := net.Dial("tcp", s.Addr)
	require.NoError(s.t, err)
	var sending sync.WaitGroup
	sending.Go(func() {
		// The server may well drop the connection first.
		_, _ = (&net.Buffers{[]byte(greeting), data}).WriteTo(conn)
	})
	s.t.Cleanup(func() {
		conn.Close()
		sending.Wait()
	})
}
