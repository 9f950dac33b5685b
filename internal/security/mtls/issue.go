package mtls

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"shardkv/internal/durable/dirsync"
)

const (
	// DefaultValidity is how long a node's and a client's certificate last.
	DefaultValidity   = 5 * 365 * 24 * time.Hour
	authorityValidity = 2 * DefaultValidity
	// clockSkew backdates certificates, for machines whose clocks are behind.
	clockSkew = time.Hour
)

// Issued is what Issue has done.
type Issued struct {
	NewCA   bool
	Hosts   []string // all that the node's certificate names
	Expires time.Time
}

// Issue writes the node's, the client's and the data certificate to dir, signed by the CA that
// is there or else by a new one. The node's names hosts, loopback, and whatever
// it named before. Keys are kept, and earlier certificates stay valid.
func Issue(dir string, hosts []string, expires time.Time) (issued Issued, err error) {
	if err := dirsync.MkdirAll(dir, 0o700); err != nil {
		return issued, err
	}
	issued.NewCA = !inUse(dir)
	if issued.NewCA {
		if err := makeAuthority(dir); err != nil {
			return issued, err
		}
	}
	ca, err := openAuthority(dir)
	if err != nil {
		return issued, err
	}
	if issued.Hosts, err = allHosts(dir, hosts); err != nil {
		return issued, err
	}
	issued.Expires = slices.MinFunc([]time.Time{expires, ca.certificate.NotAfter}, time.Time.Compare)
	if err := ca.issue(Node, nodeTemplate(issued.Hosts, issued.Expires)); err != nil {
		return issued, err
	}
	if err := ca.issue(Client, template("shardkv client", issued.Expires, x509.ExtKeyUsageClientAuth)); err != nil {
		return issued, err
	}
	data := template("shardkv data", issued.Expires, x509.ExtKeyUsageClientAuth)
	data.Subject.OrganizationalUnit = []string{dataOnly}
	return issued, ca.issue(Data, data)
}

func inUse(dir string) bool {
	return slices.ContainsFunc([]Role{CA, Node, Client, Data}, func(r Role) bool { return exists(r.Certificate(dir)) || exists(r.Key(dir)) })
}

func allHosts(dir string, added []string) ([]string, error) {
	hosts := append([]string{"127.0.0.1", "::1", "localhost"}, added...)
	if path := Node.Certificate(dir); exists(path) {
		old, err := readPEM(path, x509.ParseCertificate)
		if err != nil {
			return nil, fmt.Errorf("%w; delete it, and run this again with every host", err)
		}
		hosts = append(hosts, old.DNSNames...)
		for _, ip := range old.IPAddresses {
			hosts = append(hosts, ip.String())
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts), nil
}

func template(name string, expires time.Time, uses ...x509.ExtKeyUsage) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-clockSkew), NotAfter: expires,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: uses, BasicConstraintsValid: true,
	}
}

func nodeTemplate(hosts []string, expires time.Time) *x509.Certificate {
	node := template("shardkv node", expires, x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth)
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			node.IPAddresses = append(node.IPAddresses, ip)
		} else {
			node.DNSNames = append(node.DNSNames, host)
		}
	}
	return node
}

// An authority signs the certificates of one directory.
type authority struct {
	dir         string
	certificate *x509.Certificate
	key         crypto.PrivateKey
}

func makeAuthority(dir string) error {
	key, err := makeKey(CA.Key(dir))
	if err != nil {
		return err
	}
	// A name of its own keeps another cluster's CA from looking like a forgery of this one.
	self := template("shardkv CA "+rand.Text()[:8], time.Now().Add(authorityValidity))
	self.IsCA, self.MaxPathLenZero, self.KeyUsage = true, true, x509.KeyUsageCertSign
	return authority{dir, self, key}.sign(CA, self, key)
}

func openAuthority(dir string) (authority, error) {
	for _, path := range []string{CA.Certificate(dir), CA.Key(dir)} {
		if !exists(path) {
			return authority{}, fmt.Errorf("%s holds some of a cluster's files, but not %s; run this where the CA is kept, or name an empty directory for a new CA", dir, path)
		}
	}
	texts, err := readFiles(CA.Certificate(dir), CA.Key(dir))
	if err != nil {
		return authority{}, err
	}
	pair, err := parsePair(dir, CA, texts[0], texts[1])
	if err != nil {
		return authority{}, err
	}
	if !pair.Leaf.IsCA || time.Now().After(pair.Leaf.NotAfter) {
		return authority{}, fmt.Errorf("%s has expired, or is not a CA's; name an empty directory for a new CA", CA.Certificate(dir))
	}
	return authority{dir, pair.Leaf, pair.PrivateKey}, nil
}

func (a authority) issue(role Role, template *x509.Certificate) error {
	open := makeKey
	if exists(role.Key(a.dir)) {
		open = readKey
	}
	key, err := open(role.Key(a.dir))
	if err != nil {
		return err
	}
	return a.sign(role, template, key)
}

func (a authority) sign(role Role, template *x509.Certificate, subject crypto.Signer) error {
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, subject.Public(), a.key)
	if err != nil {
		return err
	}
	return writeCertificate(role.Certificate(a.dir), der)
}

func makeKey(path string) (crypto.Signer, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return key, writeKey(path, der)
}

func readKey(path string) (crypto.Signer, error) {
	key, err := readPEM(path, x509.ParsePKCS8PrivateKey)
	if signer, ok := key.(crypto.Signer); ok {
		return signer, nil
	}
	return nil, fmt.Errorf("%w; delete it, and run this again for a new key", cmp.Or(err, errors.New(path+" cannot sign")))
}
