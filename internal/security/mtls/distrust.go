package mtls

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"
)

// A Distrust is the failure of a connection because one side does not accept
// the other. It says why and what to do, and trying again will not help.
type Distrust string

func (d Distrust) Error() string { return string(d) }

// Untrusted marks the type, so that the core can recognise a Distrust through
// an interface without importing this package.
func (Distrust) Untrusted() {}

// Distrusted reports whether err is a Distrust.
func Distrusted(err error) bool {
	_, ok := errors.AsType[Distrust](err)
	return ok
}

// ErrPeerUsesTLS is what a program without certificates makes of one with them.
const ErrPeerUsesTLS Distrust = "the peer uses TLS, and this program has no certificate; give both --certs-dir"

const (
	errNoCertificate Distrust = "the peer has no certificate, and this program requires TLS; give both --certs-dir"
	errCADropped     Distrust = "the CA that signed the peer's certificate has left ca.crt; the peer may connect again with a newer certificate"

	useOneCA = "give every program files from the same kvctl certs directory, or put both CAs in every ca.crt"
	renew    = "renew it with kvctl certs, or correct the clock"
)

// TLS records begin with their type and then a 3.
const (
	alertRecord     = "\x15\x03"
	handshakeRecord = "\x16\x03"
	// certificateRequired is the whole of that fatal alert, in the clear.
	certificateRequired = alertRecord + "\x03\x00\x02\x02\x74"
)

// BeginsTLS reports whether a peer's first bytes are those of TLS.
func BeginsTLS(first string) bool {
	return strings.HasPrefix(first, alertRecord) || strings.HasPrefix(first, handshakeRecord)
}

// flaw completes a sentence about a certificate that failed verification.
func flaw(err error) string {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return "is signed by another CA; " + useOneCA
	}
	if wrong, ok := errors.AsType[x509.HostnameError](err); ok && isNode(wrong.Certificate) {
		return unnamed(wrong.Host)
	} else if ok {
		return "is a client's, which cannot act as a server's"
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return outOfDate(invalid.Cert)
	}
	return fmt.Sprintf("is not valid (%v); make another with kvctl certs", err)
}

func unnamed(host string) string {
	return fmt.Sprintf("does not name the host %.80q; dial one that it names, or add this one with kvctl certs", host)
}

func outOfDate(certificate *x509.Certificate) string {
	if time.Now().Before(certificate.NotBefore) {
		return fmt.Sprintf("is not valid until %s; correct the clock", certificate.NotBefore.Format(time.RFC3339))
	}
	return fmt.Sprintf("expired at %s; %s", certificate.NotAfter.Format(time.RFC3339), renew)
}

// explain returns the Distrust behind a connection's error, or else the error.
func (id *Identity) explain(err error) error {
	if failure, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return Distrust("the peer's certificate " + flaw(failure.Err))
	}
	if header, ok := errors.AsType[tls.RecordHeaderError](err); ok && header.Conn != nil {
		return errNoCertificate
	}
	switch alert(err) {
	case "tls: unknown certificate authority":
		return id.refusedBecause("is signed by another CA; " + useOneCA)
	case "tls: expired certificate":
		if time.Now().After(id.Expires()) {
			return id.refusedBecause(outOfDate(id.files.Recent().pair.Leaf))
		}
		return id.refusedBecause("has expired or is not yet valid by the peer's clock; " + renew)
	case "tls: bad certificate":
		return id.refusedBecause("is not valid; make another with kvctl certs")
	}
	return err
}

// explainAccepting is explain for a listener, which was dialled as serverName,
// or as an IP address if that is empty.
func (id *Identity) explainAccepting(err error, serverName string, local net.Addr) error {
	// Package tls has no value for this error.
	if err.Error() == "tls: client didn't provide a certificate" {
		return errNoCertificate
	}
	if alert(err) != "tls: bad certificate" {
		return id.explain(err)
	}
	// A dialler sends this one alert whatever it dislikes, so repeat its checks.
	ip, _, _ := net.SplitHostPort(local.String())
	t := id.files.Recent()
	if _, err := t.pair.Leaf.Verify(x509.VerifyOptions{Roots: t.authority, DNSName: cmp.Or(serverName, ip)}); err != nil {
		return id.refusedBecause(flaw(err))
	}
	return Distrust(fmt.Sprintf("the peer refused %s, most likely because it trusts another CA; %s", id.path, useOneCA))
}

func (id *Identity) refusedBecause(flaw string) Distrust {
	return Distrust(fmt.Sprintf("the peer refused %s, which %s", id.path, flaw))
}

// alert returns the text of the alert that the peer sent, if err is one.
func alert(err error) string {
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "remote error" {
		return failure.Err.Error()
	}
	return ""
}
