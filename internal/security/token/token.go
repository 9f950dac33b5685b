// Package token is the secret that guards a router.
package token

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxBytes is the length of the longest token.
	MaxBytes     = 4096
	maxFileBytes = 4 * MaxBytes
)

// A Token is a secret. The nil Token guards nothing.
type Token struct {
	secret *string // behind a pointer, so that no format can print it
}

// Load reads a file whose one line is a token. No error quotes the file.
func Load(path string) (*Token, error) {
	text, err := readText(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the token file: %w; name a file that holds the token", err)
	}
	secret := strings.TrimSpace(text)
	var flaw string
	switch {
	case len(secret) > MaxBytes || len(text) > maxFileBytes:
		flaw = fmt.Sprintf("is over %d bytes", MaxBytes)
	case secret == "":
		flaw = "is empty"
	case strings.ContainsAny(secret, "\r\n"):
		flaw = "has several lines"
	case strings.ContainsFunc(secret, func(r rune) bool { return unicode.IsControl(r) || r == unicode.ReplacementChar }):
		flaw = "is not plain text"
	default:
		return &Token{&secret}, nil
	}
	return nil, fmt.Errorf("the token file %s %s; put one line in it, such as the output of: openssl rand -hex 32", path, flaw)
}

// readText follows a byte-order mark, which may say UTF-16.
func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	decoded := transform.NewReader(file, textunicode.BOMOverride(textunicode.UTF8.NewDecoder()))
	text, err := io.ReadAll(io.LimitReader(decoded, maxFileBytes+1))
	return string(text), err
}

// Matches compares hashes, so that its time tells nothing of how near a guess is.
func (t *Token) Matches(guess string) bool {
	want, got := sha256.Sum256([]byte(*t.secret)), sha256.Sum256([]byte(guess))
	return subtle.ConstantTimeCompare(want[:], got[:]) == 1
}

// Reveal returns the secret, to be sent to a router.
func (t *Token) Reveal() string { return *t.secret }
