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

	"shardkv/internal/security/reload"
)

const (
	// MaxBytes is the length of the longest token.
	MaxBytes     = 4096
	maxFileBytes = 4 * MaxBytes
)

// A Token is the secrets in a file, which it follows. Any one of them will do,
// so that an old and a new one can overlap. The nil Token guards nothing.
type Token struct {
	path string
	file *reload.Files[secrets] // behind a pointer, so that no format can print them
}

type secrets struct {
	text   string // the whole file
	first  string
	hashes [][sha256.Size]byte
}

// Load reads a file with a token on each line. No error quotes the file.
func Load(path string) (*Token, error) {
	t := &Token{path: path}
	file, err := reload.Load(t.read, t.parse)
	if err != nil {
		return nil, err
	}
	t.file = file
	return t, nil
}

func (t *Token) read() ([]string, error) {
	text, err := readText(t.path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the token file: %w; name a file that holds the token", err)
	}
	return []string{text}, nil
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

func (t *Token) parse(texts []string, old *secrets) (*secrets, error) {
	s := &secrets{text: texts[0]}
	refuse := func(flaw string) error {
		return fmt.Errorf("the token file %s %s; put one token on each line, such as the output of: openssl rand -hex 32", t.path, flaw)
	}
	for _, line := range strings.FieldsFunc(s.text, func(r rune) bool { return r == '\r' || r == '\n' }) {
		secret := strings.TrimSpace(line)
		switch {
		case secret == "":
			continue
		case len(secret) > MaxBytes:
			return nil, refuse(fmt.Sprintf("has a line that is over %d bytes", MaxBytes))
		case strings.ContainsFunc(secret, func(r rune) bool { return unicode.IsControl(r) || r == unicode.ReplacementChar }):
			return nil, refuse("is not plain text")
		case strings.HasPrefix(secret, "#") && strings.TrimSpace(s.text) != secret:
			// Beside other lines it is surely a comment, which anyone could guess.
			return nil, refuse("has a comment, which would count as a token")
		case s.first == "":
			s.first = secret
		}
		s.hashes = append(s.hashes, sha256.Sum256([]byte(secret)))
	}
	switch {
	case len(s.text) > maxFileBytes:
		return nil, refuse(fmt.Sprintf("is over %d bytes", maxFileBytes))
	case s.first == "":
		return nil, refuse("is empty")
	case old != nil && cutShort(s.text, old.text):
		return nil, fmt.Errorf("the token file %s may be half written; end its last line with a newline", t.path)
	}
	return s, nil
}

// cutShort reports whether a file may end in the middle of a token, which would
// make a short and guessable one. Some tools never write a last newline, so its
// lack counts only if the old file had one, or began with the same text.
func cutShort(text, old string) bool {
	return !strings.HasSuffix(text, "\n") && (strings.HasSuffix(old, "\n") || strings.HasPrefix(old, text))
}

// Matches reports whether guess is one of the tokens.
func (t *Token) Matches(guess string) bool {
	// The second look admits a token as soon as it is in the file.
	return t.file.Recent().match(guess) || t.file.Fresh().match(guess)
}

// match compares hashes, so that its time tells nothing of how near a guess is.
func (s *secrets) match(guess string) bool {
	got, matches := sha256.Sum256([]byte(guess)), 0
	for _, want := range s.hashes {
		matches += subtle.ConstantTimeCompare(want[:], got[:])
	}
	return matches > 0
}

// Reveal returns the first secret, to be sent to a router.
func (t *Token) Reveal() string { return t.file.Recent().first }

// Report implements reload.Credential.
func (t *Token) Report() reload.Report { return t.file.Report(t.path) }
