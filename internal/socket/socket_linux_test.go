package socket

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func connect(t *testing.T) (ours *socket, theirs *net.TCPConn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	dialed, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	accepted, err := listener.Accept()
	require.NoError(t, err)
	t.Cleanup(func() {
		dialed.Close()
		accepted.Close()
	})
	return newSocket(dialed).(*socket), accepted.(*net.TCPConn)
}

func TestBytesArriveWholeThoughTheSocketsFill(t *testing.T) {
	ours, theirs := connect(t)
	sent := make([]byte, 16<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() {
		_, _ = io.Copy(theirs, theirs)
		theirs.Close()
	}()
	go func() {
		random := rand.New(rand.NewPCG(1, 2))
		for rest := sent; len(rest) > 0; {
			piece := rest[:min(len(rest), random.IntN(2*quickBytes))]
			n, err := ours.WriteString(string(piece))
			if !assert.NoError(t, err) || !assert.Len(t, piece, n) {
				break
			}
			rest = rest[n:]
		}
		assert.NoError(t, ours.Conn.(*net.TCPConn).CloseWrite())
	}()
	var received bytes.Buffer
	_, err := io.CopyBuffer(struct{ io.Writer }{&received}, ours, make([]byte, quickBytes))
	require.NoError(t, err)
	assert.True(t, bytes.Equal(sent, received.Bytes()))
}

func TestErrorsAreThoseOfAnOrdinaryConnection(t *testing.T) {
	ours, theirs := connect(t)
	buffer := make([]byte, 1)
	require.NoError(t, ours.SetDeadline(time.Now()))
	_, err := ours.Read(buffer)
	_, ordinary := ours.Conn.Read(buffer)
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	assert.EqualError(t, err, ordinary.Error())
	_, err = ours.Write(buffer)
	assert.ErrorIs(t, err, os.ErrDeadlineExceeded)

	require.NoError(t, ours.SetDeadline(time.Time{}))
	require.NoError(t, theirs.SetLinger(0))
	require.NoError(t, theirs.Close())
	_, err = ours.Read(buffer)
	assert.ErrorIs(t, err, syscall.ECONNRESET)
	_, err = ours.Write(buffer)
	assert.ErrorIs(t, err, syscall.EPIPE)

	require.NoError(t, ours.Close())
	_, err = ours.Read(buffer)
	assert.ErrorIs(t, err, net.ErrClosed)
}

func TestHungUpTakesNoBytes(t *testing.T) {
	ours, theirs := connect(t)
	assert.False(t, ours.HungUp())
	_, err := theirs.Write([]byte("ab"))
	require.NoError(t, err)
	require.NoError(t, theirs.Close())
	buffer := make([]byte, 1)
	for _, want := range []string{"a", "b"} {
		assert.False(t, ours.HungUp())
		_, err = ours.Read(buffer)
		require.NoError(t, err)
		assert.Equal(t, want, string(buffer))
	}
	assert.Eventually(t, ours.HungUp, 10*time.Second, time.Millisecond)
}
