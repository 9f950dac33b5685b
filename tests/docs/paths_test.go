package docs

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	// sourcePath matches a Go file, or anything below one of the source's directories.
	sourcePath   = regexp.MustCompile(`^(\./)?((\.ci|client|cmd|common|docs|internal|net|server|shardcontroller|tests|tools|durable|shardkvtest)/[\w./{},*-]*|[\w/]+\.go)$`)
	alternatives = regexp.MustCompile(`\{(.*)\}`)
)

var source = os.DirFS(root)

func exists(pattern string) bool {
	matches, _ := fs.Glob(source, pattern) // A malformed pattern names nothing.
	return len(matches) > 0
}

// A bare file name is beside the last file named on its line or, if there is none, in any package.
func TestSourcePathsExist(t *testing.T) {
	checked := 0
	for _, p := range readManual(t) {
		for _, line := range p.codeByLine() {
			dirs := []string{"*", "*/*", "*/*/*"}
			for _, name := range pathsIn(line) {
				found := exists(name)
				if strings.HasSuffix(name, ".go") && strings.Contains(name, "/") {
					dirs = []string{path.Dir(name)}
				} else if strings.HasSuffix(name, ".go") {
					found = slices.ContainsFunc(dirs, func(dir string) bool { return exists(dir + "/" + name) })
				}
				assert.True(t, found, "%s names %s", p.path, name)
				checked++
			}
		}
	}
	require.NotZero(t, checked)
}

// codeByLine returns the words of code in each line of prose, and in each command.
func (p page) codeByLine() (code [][]string) {
	// A span may go over a line's end.
	unwrapped := codeSpan.ReplaceAllStringFunc(p.prose, func(span string) string { return strings.ReplaceAll(span, "\n", " ") })
	for _, line := range lines(unwrapped) {
		code = append(code, strings.Fields(strings.Join(spans(line), " ")))
	}
	for _, line := range p.commandLines() {
		code = append(code, strings.Fields(line))
	}
	return code
}

func pathsIn(words []string) (paths []string) {
	for _, word := range words {
		if !sourcePath.MatchString(word) {
			continue
		}
		word = path.Clean(strings.TrimSuffix(word, "..."))
		choices := []string{""}
		if match := alternatives.FindStringSubmatch(word); match != nil {
			choices = strings.Split(match[1], ",")
		}
		for _, choice := range choices {
			paths = append(paths, alternatives.ReplaceAllString(word, choice))
		}
	}
	return paths
}
