package net

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type text string

func (b text) Size() int              { return len(b) }
func (b text) Encode(w *bufio.Writer) { _, _ = w.WriteString(string(b)) }

// echo returns the request. If that is a duration, it takes so long.
func echo(ctx context.Context, request []byte) (Body, error) {
	request = bytes.Clone(request) // A brief one is not ours to keep.
	if string(request) == "nonsense" {
		return nil, errors.New("that made no sense")
	}
	if delay, err := time.ParseDuration(string(request[:min(len(request), 8)])); err == nil {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
	return text(request), nil
}

// isBrief takes most of the tests' small requests, so that both paths are tested.
func isBrief(request []byte) bool { return len(request) > 1 }

// lines is a log that can be waited on.
type lines chan string

func (l lines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

// A fixture is a Server on pipes, for use under synctest.
type fixture struct {
	t       *testing.T
	network pipes
	logged  lines
}

func newFixture(t *testing.T, handle Handler) fixture {
	f := fixture{t, newPipes(), make(lines, 100)}
	server := Serve(f.network, handle, isBrief, slog.New(slog.NewTextHandler(f.logged, nil)))
	t.Cleanup(func() { server.Close() })
	return f
}

func dial(t *testing.T, network Network, address string) *Conn {
	t.Helper()
	conn, err := Dial(t.Context(), network, address)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func (f fixture) dial() *Conn { return dial(f.t, f.network, "") }

// send opens a bare connection, and writes data for as long as the server reads.
func (f fixture) send(data string) net.Conn {
	conn, err := f.network.Dial(f.t.Context(), "")
	require.NoError(f.t, err)
	f.t.Cleanup(func() { conn.Close() })
	go func() { _, _ = io.WriteString(conn, data) }()
	return conn
}

func header(size int) string {
	return string(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(nil, uint32(size)), 1))
}

func requireEcho(t *testing.T, conn *Conn, request string) {
	t.Helper()
	reply, err := conn.Call(t.Context(), text(request))
	require.NoError(t, err)
	require.True(t, request == string(reply), "sent %.20q and got %.20q", request, reply)
}

// begin makes a call in the background.
func begin(ctx context.Context, conn *Conn, request string) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := conn.Call(ctx, text(request))
		result <- err
	}()
	return result
}
