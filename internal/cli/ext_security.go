package cli

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	stdnet "net"
	"strconv"

	"shardkv/internal/rpc"
	"shardkv/internal/security/mtls"
	"shardkv/internal/security/reload"
	"shardkv/net"
)

// Security is what --certs-dir and --insecure ask for. Use it after Parse. The
// zero Security is neither flag: plain TCP, on loopback only.
type Security struct {
	CertsDir string
	Insecure bool

	// Credentials are the certificates that the methods below have loaded.
	Credentials reload.Credentials
	nodeID      *mtls.Identity
}

// Security defines --certs-dir and --insecure.
func (f *Flags) Security() *Security {
	s := &Security{}
	f.Func("certs-dir", "use mutual TLS, with the files that kvctl certs made in `DIR`", func(text string) error {
		if text == "" {
			return errors.New("name a directory")
		}
		s.CertsDir = text
		return s.checkChoice()
	})
	f.BoolFunc("insecure", "use no TLS, even beyond loopback: whoever can connect can read and change everything", func(text string) (err error) {
		s.Insecure, err = strconv.ParseBool(text)
		return cmp.Or(err, s.checkChoice())
	})
	return s
}

func (s *Security) checkChoice() error {
	if s.CertsDir != "" && s.Insecure {
		return errors.New("give --certs-dir or --insecure, not both")
	}
	return nil
}

// CheckListen refuses to listen beyond loopback with neither flag.
func (s *Security) CheckListen(listen string) error {
	if s.CertsDir != "" || s.Insecure || rpc.IsLoopback(listen) {
		return nil
	}
	return UsageError(fmt.Sprintf("listening on %s would let other machines read and change everything; "+
		"give --certs-dir DIR (kvctl certs DIR HOST... makes it), or --insecure if you trust the whole network", listen))
}

// ClientNetwork returns the Network of a client or a router. It shows the
// client's certificate, or failing that the data certificate, or else the node's.
func (s *Security) ClientNetwork() (net.Network, error) {
	if s.CertsDir == "" {
		return net.TCP{}, nil
	}
	id, err := mtls.Load(s.CertsDir, mtls.Client, mtls.Data, mtls.Node)
	if err != nil {
		return nil, err
	}
	s.Credentials = append(s.Credentials, id)
	return id.Network(slog.New(slog.DiscardHandler)), nil
}

// NodeNetwork returns the Network of a server or a controller, after
// CheckListen. advertise may be empty.
func (s *Security) NodeNetwork(listen, advertise string, log *slog.Logger) (net.Network, error) {
	if s.CertsDir == "" {
		return net.TCP{}, s.CheckListen(listen)
	}
	id, err := s.node()
	if err != nil {
		return nil, err
	}
	self := cmp.Or(advertise, listen)
	host, _, _ := stdnet.SplitHostPort(self)
	if rpc.IsWildcard(self) {
		return id.Network(log), nil
	}
	if !id.Names(host) {
		return nil, fmt.Errorf("%s does not name the host %s; add it with kvctl certs DIR %[2]s, or --advertise one that it names", mtls.Node.Certificate(s.CertsDir), host)
	}
	id.KeepNaming(host)
	return id.Network(log), nil
}

// ListenHTTP opens a side port, such as that of --http, and returns its URL. It
// is plain on loopback or with --insecure, and otherwise takes TLS and one of
// the cluster's certificates.
func (s *Security) ListenHTTP(listen string) (listener stdnet.Listener, url string, err error) {
	listen, err = rpc.ParseAddress(listen)
	if err != nil {
		return nil, "", err
	}
	if err := s.CheckListen(listen); err != nil {
		return nil, "", err
	}
	if s.CertsDir == "" || rpc.IsLoopback(listen) {
		listener, bound, err := rpc.Listen(net.TCP{}, listen, "")
		return listener, "http://" + bound, err
	}
	id, err := s.node()
	if err != nil {
		return nil, "", err
	}
	listener, bound, err := rpc.Listen(net.TCP{}, listen, "")
	if err != nil {
		return nil, "", err
	}
	return tls.NewListener(listener, id.Listening()), "https://" + bound, nil
}

// ListenerTLS returns the configuration of a listener that shows the node's
// certificate and asks its callers for none. It needs --certs-dir, and fails
// with fs.ErrNotExist if that has no node's certificate.
func (s *Security) ListenerTLS() (*tls.Config, error) {
	id, err := s.node()
	if err != nil {
		return nil, err
	}
	return id.Showing(), nil
}

func (s *Security) node() (*mtls.Identity, error) {
	if s.nodeID != nil {
		return s.nodeID, nil
	}
	id, err := mtls.Load(s.CertsDir, mtls.Node)
	if err != nil {
		return nil, err
	}
	if err := id.CheckNode(); err != nil {
		return nil, err
	}
	s.nodeID, s.Credentials = id, append(s.Credentials, id)
	return id, nil
}
