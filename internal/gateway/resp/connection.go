package resp

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"shardkv/client"
	"shardkv/internal/gateway/reply"
	quick "shardkv/internal/socket"
)

var errHTTP = errors.New("it spoke HTTP, and may be a web page that is trying to run commands")

// serve runs one connection to its end, and returns the reason for that end.
func (s *Server) serve(life context.Context, conn net.Conn, id int64) error {
	ctx, cutOff := context.WithCancelCause(life)
	defer cutOff(nil)
	defer conn.Close()
	context.AfterFunc(ctx, func() { conn.Close() })
	if err := handshake(s.open, conn); err != nil {
		return err
	}

	memory := newAccount(s.memory)
	defer memory.close()
	socket := newSocket(s.open, quick.Tune(conn))
	calls := s.newPipeline(ctx, cutOff, memory, socket)
	socket.beforeRead = calls.launch

	in := &reader{
		socket:   socket,
		requests: newParser(socket, memory.take),
		session:  s.newSession(id),
		calls:    calls,
		memory:   memory,
	}
	defer in.session.held.close()
	var err error
	for err == nil && !in.session.quit {
		if in.session.needsAuth {
			err = in.awaitAuth(ctx, cutOff)
		} else {
			err = in.startNext(ctx)
		}
	}

	// Closing with input unread would reset the connection, and lose the last replies.
	socket.release()
	var discarding sync.WaitGroup
	discarding.Go(func() { _, _ = io.Copy(io.Discard, conn) })
	calls.wait()
	if tcp, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = tcp.CloseWrite()
	}
	_ = conn.SetReadDeadline(time.Now().Add(lingerTimeout))
	discarding.Wait()
	return cmp.Or(context.Cause(ctx), err)
}

// A reader turns a connection's requests into calls.
type reader struct {
	socket   *socket
	requests *parser
	session  *session
	calls    *pipeline
	memory   *account
}

// awaitAuth reads commands until the client has authenticated. Until then
// the client gets little time, and too few replies to fill any memory.
func (r *reader) awaitAuth(ctx context.Context, cutOff context.CancelCauseFunc) error {
	tooSlow := time.AfterFunc(authTimeout, func() { cutOff(errNeverAuthenticated) })
	defer tooSlow.Stop()
	for sent := 0; r.session.needsAuth && !r.session.quit; sent++ {
		if sent == maxCommandsBeforeAuth {
			return errTooManyCommands
		}
		if err := r.startNext(ctx); err != nil {
			return err
		}
	}
	return nil
}

// startNext starts the next command. After an error there can be no more.
func (r *reader) startNext(ctx context.Context) error {
	if err := r.memory.awaitRoom(ctx, r.calls.launch); err != nil {
		return err
	}
	r.socket.expectRequest(r.requests.buffered())
	r.requests.needsAuth = r.session.needsAuth
	words, cost, err := r.requests.next()
	if refusal, ok := errors.AsType[refusal](err); ok {
		refuse := func(context.Context, *client.ShardKvClient) (reply.Value, error) { return reply.Value{}, refusal }
		_ = r.calls.start(job{run: refuse, meter: r.session.commands.other}, r.session.version, 0)
	}
	switch {
	case err != nil || len(words) == 0:
		return err
	case looksLikeHTTP(words[0]):
		return errHTTP
	}
	job := r.session.interpret(words) // HELLO's reply is in the version that it chooses.
	return r.calls.start(job, r.session.version, cost)
}

// looksLikeHTTP spots a request whose body would pass for inline commands. Any
// web page can have a browser send one to a port on loopback.
func looksLikeHTTP(word string) bool {
	const host = "host:"
	return strings.EqualFold(word, "post") || strings.EqualFold(word[:min(len(word), len(host))], host)
}

// handshake does the TLS handshake, if there is one, within a time limit. Left to
// the first read, it could take for ever.
func handshake(ctx context.Context, conn net.Conn) error {
	secure, ok := conn.(*tls.Conn)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, authTimeout)
	defer cancel()
	err := secure.HandshakeContext(ctx)
	if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
		_, _ = io.WriteString(plain.Conn, "-ERR this port speaks TLS; connect with rediss://, or redis-cli --tls\r\n")
	}
	return err
}
