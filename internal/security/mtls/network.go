package mtls

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"
)

// A refused peer is given this long, and this many bytes, to hear why.
const (
	lingerTime  = time.Second
	lingerBytes = 64 << 10
)

// A Network is a net.Network on which both sides show a certificate.
type Network struct {
	id         *Identity
	log        *slog.Logger
	distrusted DistrustLog
}

// Network returns the Network of this identity. It tells log of the peers that
// it cannot dial for lack of trust, since many of its users just try again.
func (id *Identity) Network(log *slog.Logger) *Network {
	return &Network{id: id, log: log}
}

// Dial connects to address, whose certificate must be a node's and name its host.
func (n *Network) Dial(ctx context.Context, address string) (net.Conn, error) {
	explain := func(err error) error {
		err = n.id.explain(err)
		if Distrusted(err) {
			// A client has no log, so this is where it learns that its new files are no good.
			if problem := n.id.Report().Problem; problem != nil {
				err = Distrust(fmt.Sprintf("%v (still using %s as it was before: %v)", err, n.id.path, problem))
			}
			n.distrusted.dialFailed(n.log, address, err)
		}
		return err
	}
	dialer := tls.Dialer{Config: n.id.Dialling()}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, explain(err)
	}
	return &dialled{conn.(*tls.Conn), explain}, nil
}

// A dialled connection may yet be refused: in TLS 1.3 the listener's verdict
// comes after the handshake, in place of the first bytes.
type dialled struct {
	*tls.Conn
	explain func(error) error
}

func (c *dialled) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil {
		err = c.explain(err)
	}
	return n, err
}

// Close sends no farewell, which could wait seconds for a peer that does not
// read. Frames have lengths, so one that is cut short is noticed anyway.
func (c *dialled) Close() error { return c.NetConn().Close() }

// Listen accepts connections at address. Only a node may.
func (n *Network) Listen(address string) (net.Listener, error) {
	if err := n.id.CheckNode(); err != nil {
		return nil, Distrust(err.Error())
	}
	plain, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	return &listener{plain, n.id, n.id.Listening()}, nil
}

type listener struct {
	net.Listener
	id     *Identity
	config *tls.Config
}

// Accept leaves the handshake to the connection's first use, so that a slow
// peer delays no other.
func (l *listener) Accept() (net.Conn, error) {
	plain, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &accepted{Conn: tls.Server(plain, l.config), id: l.id}
	c.admit = sync.OnceValue(func() error { return l.id.admit(c.Conn) })
	return c, nil
}

func (id *Identity) admit(conn *tls.Conn) error {
	err := conn.Handshake()
	if err == nil {
		return nil
	}
	plain := conn.NetConn()
	if header, ok := errors.AsType[tls.RecordHeaderError](err); ok && header.Conn != nil {
		_, _ = io.WriteString(plain, certificateRequired)
	}
	if err = id.explainAccepting(err, conn.ConnectionState().ServerName, conn.LocalAddr()); Distrusted(err) {
		linger(plain)
	}
	return err
}

// linger waits for the peer to hang up. Closing with its bytes unread would
// reset the connection, and the reset could overtake the alert.
func linger(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.CloseWrite()
	}
	_ = conn.SetReadDeadline(time.Now().Add(lingerTime))
	_, _ = io.CopyN(io.Discard, conn, lingerBytes)
}

type accepted struct {
	*tls.Conn
	id      *Identity
	admit   func() error
	checked *trust // under which the peer was last found to be trusted
}

func (c *accepted) Read(p []byte) (int, error) {
	if err := c.admit(); err != nil {
		return 0, err
	}
	n, err := c.Conn.Read(p)
	if !c.stillTrusted() {
		return 0, errCADropped
	}
	return n, err
}

// stillTrusted reports whether the peer's CA is still in ca.crt. A connection
// can last for years, so without this check, dropping a CA would lock nobody out.
func (c *accepted) stillTrusted() bool {
	t := c.id.files.Recent()
	if t == c.checked {
		return true
	}
	for _, chain := range c.ConnectionState().VerifiedChains {
		if slices.ContainsFunc(t.roots, chain[len(chain)-1].Equal) {
			c.checked = t
			return true
		}
	}
	return false
}

func (c *accepted) Write(p []byte) (int, error) {
	if err := c.admit(); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// Close is as abrupt as a dialled connection's.
func (c *accepted) Close() error { return c.NetConn().Close() }
