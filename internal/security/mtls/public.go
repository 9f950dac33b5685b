package mtls

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"shardkv/internal/security/reload"
)

// A Public certificate is one that a router shows to callers who have none of
// their own. Any CA may have signed it. It follows its two files.
type Public struct {
	path  string
	files *reload.Files[tls.Certificate]
}

// LoadPublic reads a PEM certificate and its key.
func LoadPublic(certificate, key string) (*Public, error) {
	files, err := reload.Load(func() ([]string, error) { return readFiles(certificate, key) }, parsePublic)
	if err != nil {
		return nil, err
	}
	return &Public{certificate, files}, nil
}

func parsePublic(texts []string, old *tls.Certificate) (*tls.Certificate, error) {
	pair, err := tls.X509KeyPair([]byte(texts[0]), []byte(texts[1]))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w; copy the certificate and its key again", err)
	case old == nil:
		return &pair, nil
	case cutShort(texts[0]):
		return nil, errors.New("the new certificate is cut short; copy it again")
	case !inDate(pair.Leaf):
		return nil, errors.New("the new certificate has expired or is not yet valid; get another, or correct the clock")
	}
	return &pair, nil
}

func inDate(certificate *x509.Certificate) bool {
	now := time.Now()
	return !now.Before(certificate.NotBefore) && !now.After(certificate.NotAfter)
}

// Showing returns the configuration of a listener that asks for no certificate.
func (p *Public) Showing() *tls.Config { return showing(p.files.Fresh) }

// Showing is the same for a router that shows the node's certificate.
func (id *Identity) Showing() *tls.Config {
	return showing(func() *tls.Certificate { return &id.files.Fresh().pair })
}

func showing(pair func() *tls.Certificate) *tls.Config {
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pair(), nil },
	}
}

// Report implements reload.Credential.
func (p *Public) Report() reload.Report {
	report := p.files.Report(p.path)
	report.Expires, report.Renewal = p.files.Recent().Leaf.NotAfter, "put a new certificate in that file"
	return report
}
