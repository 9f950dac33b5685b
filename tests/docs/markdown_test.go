// Package docs tests README.md and docs/ by reading them: it runs their
// commands and Go examples, and looks up the links, files and flags that they name.
package docs

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const root = "../.."

var (
	fence    = regexp.MustCompile("(?ms)^( *)```(\\w*)\n(.*?)^ *```$")
	codeSpan = regexp.MustCompile("`([^`]+)`")
	prompt   = regexp.MustCompile(`^(\$|client\*?>) `)
	comment  = regexp.MustCompile(`(^| +)# .*`)
)

// A page is one Markdown file.
type page struct {
	path   string // from the root
	prose  string // all but the blocks
	blocks []block
}

// A block is the text between two fences.
type block struct {
	page, language, text string
}

// A command is a line for the reader to type.
type command struct {
	line     string
	atClient bool     // at a client's prompt, and not the shell's
	shown    []string // what the page says that it prints
}

func readManual(t *testing.T) []page {
	pages := []page{readPage(t, "README.md")}
	require.NoError(t, fs.WalkDir(source, "docs", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".md") {
			pages = append(pages, readPage(t, path))
		}
		return err
	}))
	require.Greater(t, len(pages), 1)
	return pages
}

func readPage(t *testing.T, path string) page {
	text := readFile(t, path)
	p := page{path: path, prose: fence.ReplaceAllString(text, "")}
	require.NotRegexp(t, "```|~~~", p.prose, "%s has a fence that this test cannot read", path)
	for _, match := range fence.FindAllStringSubmatch(text, -1) {
		indent := regexp.MustCompile("(?m)^" + match[1])
		p.blocks = append(p.blocks, block{path, match[2], indent.ReplaceAllString(match[3], "")})
	}
	return p
}

func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(filepath.Join(root, path))
	require.NoError(t, err)
	return string(text)
}

// block returns the page's one block that contains the phrase.
func (p page) block(t *testing.T, phrase string) block {
	var found []block
	for _, b := range p.blocks {
		if strings.Contains(b.text, phrase) {
			found = append(found, b)
		}
	}
	require.Len(t, found, 1, "exactly one block of %s must contain %q", p.path, phrase)
	return found[0]
}

// spans returns the pieces of code in some prose.
func spans(prose string) (code []string) {
	for _, match := range codeSpan.FindAllStringSubmatch(prose, -1) {
		code = append(code, strings.ReplaceAll(match[1], "\n", " "))
	}
	return code
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
}

// commands reads a block as a transcript if it begins with a prompt, and otherwise as a script.
func (b block) commands() (commands []command) {
	transcript := prompt.MatchString(b.text)
	for _, line := range lines(b.text) {
		if transcript && !prompt.MatchString(line) {
			last := &commands[len(commands)-1]
			last.shown = append(last.shown, line)
		} else if typed := comment.ReplaceAllString(prompt.ReplaceAllString(line, ""), ""); typed != "" {
			commands = append(commands, command{line: typed, atClient: transcript && strings.HasPrefix(line, "client")})
		}
	}
	return commands
}

// commandLines returns what is typed in the page's blocks, whether or not a test runs it.
func (p page) commandLines() (typed []string) {
	for _, b := range p.blocks {
		if b.language == "go" || b.language == "json" {
			continue
		}
		for _, c := range b.commands() {
			typed = append(typed, c.line)
		}
	}
	return typed
}
