package router

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/common"
	"shardkv/tests/harness/cluster"
)

// A rawCall is a connection on which a test writes HTTP by hand.
type rawCall struct {
	t       *testing.T
	conn    net.Conn
	replies *bufio.Reader
}

func dialRaw(t *testing.T, addr, text string) rawCall {
	conn, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(cluster.Timeout)))
	c := rawCall{t, conn, bufio.NewReader(conn)}
	c.write(text)
	return c
}

func (c rawCall) write(text string) {
	_, err := io.WriteString(c.conn, text)
	require.NoError(c.t, err)
}

// status reads a response's head, and leaves its content.
func (c rawCall) status() int {
	response, err := http.ReadResponse(c.replies, nil)
	require.NoError(c.t, err)
	return response.StatusCode
}

func putHead(length int, extra string) string {
	return fmt.Sprintf("PUT %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n%s\r\n", apple, length, extra)
}

const (
	getApple = "GET " + apple + " HTTP/1.1\r\nHost: localhost\r\n\r\n"
	askFirst = "Expect: 100-continue\r\n"
)

func TestTheLargestValueFitsAndNoMore(t *testing.T) {
	f := start(t, 0)
	largest := strings.Repeat("v", common.MaxValueBytes)
	f.expect(201, "PUT", apple, largest)
	assert.Equal(t, 413, dialRaw(t, f.addr, putHead(len(largest)+1, askFirst)).status())

	for tail, want := range map[string]int{"": 204, "!": 413} {
		chunked := io.MultiReader(strings.NewReader(largest), strings.NewReader(tail))
		r, err := f.try("PUT", apple, chunked)
		require.NoError(t, err)
		assert.Equal(t, want, r.status)
	}
	assert.True(t, largest == f.expect(200, "GET", apple, "").body)
}

func TestOversizedHeadersAreCutOff(t *testing.T) {
	f := start(t, 0)
	assert.Equal(t, 431, dialRaw(t, f.addr, putHead(0, "Padding: "+strings.Repeat("x", 70<<10)+"\r\n")).status())
}

func TestStalledCallersAreCutOff(t *testing.T) {
	f := start(t, 2*time.Second)
	silent := dialRaw(t, f.addr, "")
	inHeaders := dialRaw(t, f.addr, "PUT "+apple+" HTTP/1.1\r\n")
	inValue := dialRaw(t, f.addr, putHead(10, "")+"half")
	assert.Equal(t, 408, inValue.status())
	for _, c := range []rawCall{silent, inHeaders, inValue} {
		_, err := io.ReadAll(c.replies)
		assert.NoError(t, err, "the router should close the connection")
	}
	_, err := f.cluster.Client.Get(t.Context(), "apple")
	assert.ErrorIs(t, err, common.ErrNotFound)
}

func TestAValueThatTricklesIsCutOff(t *testing.T) {
	f := start(t, 100*time.Millisecond)
	c := dialRaw(t, f.addr, putHead(60_000, ""))
	cluster.Await(t, "the router to hang up", func() bool {
		_, err := io.WriteString(c.conn, "x")
		return err != nil
	})
	_, err := f.cluster.Client.Get(t.Context(), "apple")
	assert.ErrorIs(t, err, common.ErrNotFound)
}

func TestOnlyAWholeValueIsStoredWhenACallerStopsSending(t *testing.T) {
	f := start(t, 0)
	for _, test := range []struct {
		sent string
		want int
	}{{"gre", 400}, {"green", 201}} {
		c := dialRaw(t, f.addr, putHead(5, "")+test.sent)
		require.NoError(t, c.conn.(*net.TCPConn).CloseWrite())
		assert.Equal(t, test.want, c.status())
	}
}

func TestLargeValuesWaitForRoomAndSmallOnesDoNot(t *testing.T) {
	f := start(t, 0)
	f.expect(201, "PUT", apple, strings.Repeat("v", common.MaxValueBytes))
	for range 20 { // A length that is only announced takes no room.
		require.Equal(t, 100, dialRaw(t, f.addr, putHead(common.MaxValueBytes, askFirst)).status())
	}
	var idleReaders []rawCall
	for range 8 {
		c := dialRaw(t, f.addr, getApple)
		require.Equal(t, 200, c.status())
		idleReaders = append(idleReaders, c)
	}

	reader := dialRaw(t, f.addr, getApple)
	f.expect(201, "PUT", "/v1/keys/pear", "small")
	f.expect(200, "GET", "/v1/keys/pear", "")
	require.NoError(t, reader.conn.SetReadDeadline(time.Now().Add(300*time.Millisecond)))
	_, err := reader.replies.Peek(1)
	require.Error(t, err, "a ninth large value must wait")

	require.NoError(t, idleReaders[0].conn.Close())
	require.NoError(t, reader.conn.SetReadDeadline(time.Now().Add(cluster.Timeout)))
	assert.Equal(t, 200, reader.status())
}
