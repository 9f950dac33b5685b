// Package mtls puts mutual TLS on the links between programs.
//
// A cluster has one CA, which signs three certificates. The node's names the
// cluster's hosts, and is for servers and controllers. The client's is good
// only for dialling. The third is a client's that is limited to data.
//
// The files are read again for each new connection. While the CA is being
// changed, ca.crt holds both the old and the new one.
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
	"sync/atomic"
	"time"

	"shardkv/internal/security/reload"
)

// A Role is the holder of a certificate, and the name of its two files.
type Role string

// The roles.
const (
	CA     Role = "ca"
	Node   Role = "node"
	Client Role = "client"
	Data   Role = "data"
)

// Certificate returns the path of the role's certificate in dir.
func (r Role) Certificate(dir string) string { return filepath.Join(dir, string(r)+".crt") }

// Key returns the path of the role's private key in dir.
func (r Role) Key(dir string) string { return filepath.Join(dir, string(r)+".key") }

// An Identity is a program's certificate, and the CAs that it trusts. It follows their files.
type Identity struct {
	dir   string
	role  Role
	path  string // of the certificate
	files *reload.Files[trust]
	host  atomic.Pointer[string] // that a new certificate must name, if any
}

// A trust is what an Identity's files held at one time. It never changes.
type trust struct {
	pair      tls.Certificate
	roots     []*x509.Certificate
	authority *x509.CertPool // of the roots
	expires   time.Time      // the certificate's end, or its CA's if that is sooner
}

// Load returns the first of the roles whose key is in dir.
func Load(dir string, roles ...Role) (*Identity, error) {
	if _, err := readFiles(CA.Certificate(dir)); err != nil {
		return nil, err
	}
	role := roles[max(0, slices.IndexFunc(roles, func(r Role) bool { return exists(r.Key(dir)) }))]
	id := &Identity{dir: dir, role: role, path: role.Certificate(dir)}
	files, err := reload.Load(func() ([]string, error) { return readFiles(CA.Certificate(dir), id.path, role.Key(dir)) }, id.parse)
	if len(roles) == 1 && role == Node && errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; listening takes node.crt and node.key, and a client's certificate cannot act as a server's", err)
	}
	if err != nil {
		return nil, err
	}
	id.files = files
	return id, nil
}

func (id *Identity) parse(texts []string, old *trust) (*trust, error) {
	authorities, certificate, key := texts[0], texts[1], texts[2]
	t := &trust{roots: parseCertificates(authorities), authority: x509.NewCertPool()}
	for _, root := range t.roots {
		t.authority.AddCert(root)
	}
	if len(t.roots) == 0 {
		return nil, fmt.Errorf("%s holds no certificate; copy it again from where kvctl certs made it", CA.Certificate(id.dir))
	}
	var err error
	if t.pair, err = parsePair(id.dir, id.role, certificate, key); err != nil {
		return nil, err
	}
	t.expires = t.pair.Leaf.NotAfter
	chains, err := t.verify(t.pair.Certificate)
	if err == nil {
		t.expires = slices.MinFunc(chains[0], func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
	}

	// A program that works must not be broken by files that its peers would refuse.
	switch host := id.host.Load(); {
	case old == nil:
		return t, nil
	case cutShort(authorities):
		return nil, fmt.Errorf("%s is cut short or damaged; copy it again", CA.Certificate(id.dir))
	case err != nil:
		return nil, errors.New("the new one " + flaw(err))
	case isNode(old.pair.Leaf) && !isNode(t.pair.Leaf):
		return nil, errors.New("the new one is a client's; copy node.crt and node.key from where kvctl certs made them")
	case host != nil && t.pair.Leaf.VerifyHostname(*host) != nil:
		return nil, fmt.Errorf("the new one does not name the host %s; add it with kvctl certs DIR %[1]s", *host)
	}
	return t, nil
}

// verify checks that the first certificate of a chain is in date, and that the
// others lead from it to one of the CAs.
func (t *trust) verify(chain [][]byte) ([][]*x509.Certificate, error) {
	certificates, err := x509.ParseCertificates(slices.Concat(chain...))
	if err != nil {
		return nil, err
	}
	options := x509.VerifyOptions{Roots: t.authority, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
	for _, intermediate := range certificates[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	return certificates[0].Verify(options)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func parsePair(dir string, role Role, certificate, key string) (tls.Certificate, error) {
	pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	if err != nil {
		return pair, fmt.Errorf("%s and %s are not a certificate and its key (%w); copy both again", role.Certificate(dir), role.Key(dir), err)
	}
	return pair, nil
}

func readFiles(paths ...string) (texts []string, err error) {
	for _, path := range paths {
		text, err := os.ReadFile(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil, fmt.Errorf("%s: %w (kvctl certs makes it)", path, fs.ErrNotExist)
		case errors.Is(err, fs.ErrPermission):
			return nil, fmt.Errorf("%w; give the file to the user who runs this program", err)
		case err != nil:
			return nil, err
		}
		texts = append(texts, string(text))
	}
	return texts, nil
}

// Report implements reload.Credential.
func (id *Identity) Report() reload.Report {
	report := id.files.Report(id.path)
	report.Expires, report.Renewal = id.Expires(), "renew it with kvctl certs"
	return report
}

// Expires returns the end of the certificate's validity.
func (id *Identity) Expires() time.Time { return id.files.Recent().expires }

// Names reports whether those who dial host will accept the certificate.
func (id *Identity) Names(host string) bool {
	return id.files.Recent().pair.Leaf.VerifyHostname(host) == nil
}

// KeepNaming makes id pass over any new certificate that does not name host.
func (id *Identity) KeepNaming(host string) { id.host.Store(&host) }

// isNode reports whether a certificate, once verified, is a server's or a controller's.
func isNode(certificate *x509.Certificate) bool {
	return slices.Contains(certificate.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
}

// CheckNode fails if no peer would accept this identity as a listener.
func (id *Identity) CheckNode() error {
	t := id.files.Recent()
	if !isNode(t.pair.Leaf) {
		return fmt.Errorf("%s is a client's certificate, which cannot act as a server's; copy node.crt and node.key from where kvctl certs made them", id.path)
	}
	if _, err := t.pair.Leaf.Verify(x509.VerifyOptions{Roots: t.authority}); err != nil {
		return errors.New(id.path + " " + flaw(err))
	}
	return nil
}

// Listening returns the configuration of a listener that admits only the
// holders of the cluster's certificates.
func (id *Identity) Listening() *tls.Config {
	forConnection := func(*tls.ClientHelloInfo) (*tls.Config, error) {
		t := id.files.Fresh()
		return &tls.Config{
			MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{t.pair},
			ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: t.authority,
			SessionTicketsDisabled: true, // Connections are few and long.
		}, nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS13, GetConfigForClient: forConnection}
}

// Dialling returns the configuration for dialling one of the cluster's listeners now.
func (id *Identity) Dialling() *tls.Config {
	t := id.files.Fresh()
	return &tls.Config{
		MinVersion: tls.VersionTLS13, RootCAs: t.authority,
		// By default a certificate of another CA is withheld, and so reported as none.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &t.pair, nil },
	}
}
