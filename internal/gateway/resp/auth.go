package resp

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"

	"shardkv/internal/ext/metrics"
)

// defaultUser is the only one, and the one that AUTH means if it names none.
const defaultUser = "default"

var (
	errNeverAuthenticated = fmt.Errorf("it did not authenticate within %v", admissionTimeout)
	errTooManyCommands    = fmt.Errorf("it sent %d commands without authenticating", maxStrangerCommands)
)

func denied(code, text string) reply { return coded(code, text).counted(metrics.Denied) }

func (s *session) auth(args []string) reply {
	switch len(args) {
	case 1:
		return s.authenticate(defaultUser, args[0])
	case 2:
		return s.authenticate(args[0], args[1])
	}
	return failure("syntax error")
}

// authenticate leaves the session as it was if it fails.
func (s *session) authenticate(user, password string) reply {
	if s.token == nil {
		return failure("this router has no password; connect without one, or start it with --token-file")
	}
	if !s.token.Matches(password) || user != defaultUser {
		return denied("WRONGPASS", "invalid username-password pair or user is disabled.")
	}
	s.stranger = false
	return okay()
}

// shakeHands bounds a TLS handshake, which the first read would wait on for ever.
func shakeHands(ctx context.Context, conn net.Conn) error {
	secure, ok := conn.(*tls.Conn)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, admissionTimeout)
	defer cancel()
	err := secure.HandshakeContext(ctx)
	if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
		_, _ = io.WriteString(plain.Conn, "-ERR this port speaks TLS; connect with rediss://, or redis-cli --tls\r\n")
	}
	return err
}
