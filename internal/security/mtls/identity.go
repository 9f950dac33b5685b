// Package mtls puts mutual TLS on the links between programs.
//
// A cluster has one CA, which signs two certificates. The node's names the
// cluster's hosts, and is for servers and controllers. The client's is good
// only for dialling.
package mtls

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// A Role is the holder of a certificate, and the name of its two files.
type Role string

// The roles.
const (
	CA     Role = "ca"
	Node   Role = "node"
	Client Role = "client"
)

// Certificate returns the path of the role's certificate in dir.
func (r Role) Certificate(dir string) string { return filepath.Join(dir, string(r)+".crt") }

// Key returns the path of the role's private key in dir.
func (r Role) Key(dir string) string { return filepath.Join(dir, string(r)+".key") }

// An Identity is a program's certificate, and the CA that it trusts.
type Identity struct {
	path      string // of the certificate
	pair      tls.Certificate
	authority *x509.CertPool
}

// Load returns the first of the roles whose key is in dir.
func Load(dir string, roles ...Role) (*Identity, error) {
	authority, err := loadAuthority(dir)
	if err != nil {
		return nil, err
	}
	role := roles[max(0, slices.IndexFunc(roles, func(r Role) bool { return exists(r.Key(dir)) }))]
	pair, err := loadPair(dir, role)
	if len(roles) == 1 && role == Node && errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; listening takes node.crt and node.key, and a client's certificate cannot act as a server's", err)
	}
	if err != nil {
		return nil, err
	}
	return &Identity{path: role.Certificate(dir), pair: pair, authority: authority}, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func loadAuthority(dir string) (*x509.CertPool, error) {
	text, err := readFile(CA.Certificate(dir))
	if err != nil {
		return nil, err
	}
	authority := x509.NewCertPool()
	if !authority.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no certificate; copy it again from where kvctl certs made it", CA.Certificate(dir))
	}
	return authority, nil
}

func loadPair(dir string, role Role) (tls.Certificate, error) {
	certificate, err := readFile(role.Certificate(dir))
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := readFile(role.Key(dir))
	if err != nil {
		return tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return pair, fmt.Errorf("%s and %s are not a certificate and its key (%w); copy both again", role.Certificate(dir), role.Key(dir), err)
	}
	return pair, nil
}

func readFile(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: %w (kvctl certs makes it)", path, fs.ErrNotExist)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%w; give the file to the user who runs this program", err)
	}
	return text, err
}

// Expires returns the end of the certificate's validity.
func (id *Identity) Expires() time.Time { return id.pair.Leaf.NotAfter }

// Names reports whether those who dial host will accept the certificate.
func (id *Identity) Names(host string) bool { return id.pair.Leaf.VerifyHostname(host) == nil }

// isNode reports whether a certificate, once verified, is a server's or a controller's.
func isNode(certificate *x509.Certificate) bool {
	return slices.Contains(certificate.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
}

// CheckNode fails if no peer would accept this identity as a listener.
func (id *Identity) CheckNode() error {
	if !isNode(id.pair.Leaf) {
		return fmt.Errorf("%s is a client's certificate, which cannot act as a server's; copy node.crt and node.key from where kvctl certs made them", id.path)
	}
	if _, err := id.pair.Leaf.Verify(x509.VerifyOptions{Roots: id.authority}); err != nil {
		return errors.New(id.path + " " + flaw(err))
	}
	return nil
}

// Listening returns the configuration of a listener that admits only the
// holders of the cluster's certificates.
func (id *Identity) Listening() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{id.pair},
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: id.authority,
		SessionTicketsDisabled: true, // Connections are few and long.
	}
}

// Dialling returns the configuration for dialling one of the cluster's listeners.
func (id *Identity) Dialling() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, RootCAs: id.authority,
		// By default a certificate of another CA is withheld, and so reported as none.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &id.pair, nil },
	}
}
