package mtls

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"shardkv/internal/durable/dirsync"
)

func readPEM[T any](path string, parse func(der []byte) (T, error)) (value T, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	if block, _ := pem.Decode(text); block != nil {
		if value, err = parse(block.Bytes); err == nil {
			return value, nil
		}
	}
	return value, fmt.Errorf("%s is damaged", path)
}

// parseCertificates skips whatever else is in text.
func parseCertificates(text string) (certificates []*x509.Certificate) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			certificates = append(certificates, certificate)
		}
	}
	return certificates
}

// cutShort reports whether a certificate begins in text but cannot be read. Half
// of a ca.crt with two CAs would otherwise pass for a whole one with one CA.
func cutShort(text string) bool {
	const begin = "-----BEGIN CERTIFICATE-----"
	lastLine := text[strings.LastIndex(text, "\n")+1:]
	return strings.Count(text, begin) > len(parseCertificates(text)) || lastLine != "" && strings.HasPrefix(begin, lastLine)
}

// writeKey never replaces a key.
func writeKey(path string, der []byte) error {
	if err := writePEM(path, os.O_EXCL, 0o600, &pem.Block{Type: "PRIVATE KEY", Bytes: der}); err != nil {
		return err
	}
	// A certificate must not survive a power cut that its key does not.
	return dirsync.Sync(filepath.Dir(path))
}

// writeCertificate leaves the old certificate or the new one, never a part.
func writeCertificate(path string, der []byte) error {
	draft := fmt.Sprintf("%s.%d.tmp", path, os.Getpid())
	if err := writePEM(draft, os.O_TRUNC, 0o644, &pem.Block{Type: "CERTIFICATE", Bytes: der}); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return dirsync.Sync(filepath.Dir(path))
}

func writePEM(path string, flag int, mode os.FileMode, block *pem.Block) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, mode)
	if err != nil {
		return err
	}
	if err = cmp.Or(pem.Encode(file, block), file.Sync(), file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}
