package tree

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/course"
)

const root = "../../.."

// writeCore returns a directory that holds the core. The build cache knows a
// package by its directory, so a test always gets the same one.
func writeCore(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(root, "build", ".core-"+t.Name())
	require.NoError(t, os.RemoveAll(dir))
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	files, err := Core(root)
	require.NoError(t, err)
	require.NoError(t, files.Write(dir))
	return dir
}

func TestOnlyTheWiringDiffersFromTheSource(t *testing.T) {
	core := os.DirFS(writeCore(t))
	var different []string
	require.NoError(t, fs.WalkDir(core, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		assert.NotRegexp(t, "^ext_", entry.Name())
		copied, err := fs.ReadFile(core, name)
		require.NoError(t, err)
		original, err := os.ReadFile(filepath.Join(root, name))
		if !errors.Is(err, fs.ErrNotExist) {
			require.NoError(t, err)
		}
		if string(copied) != string(original) {
			different = append(different, name)
		}
		return nil
	}))
	assert.ElementsMatch(t, []string{
		"client/options.go", "server/options.go", "shardcontroller/options.go", "net/shortcuts.go", "net/tls.go",

		"cmd/client/wiring.go", "cmd/server/wiring.go", "cmd/shardcontroller/wiring.go", "cmd/simple_client/wiring.go",
		"internal/cli/wiring.go", "internal/cli/commands/wiring.go", "tests/faults/wiring_test.go",

		".gitignore", "Makefile", "README.md", "go.mod", "go.sum",
	}, different)
}

func TestTheCoreImportsNoRaftTLSHTTPOrPrometheus(t *testing.T) {
	dir := writeCore(t)
	imports, err := Run(dir, "go", "list", "-deps", "./client", "./server", "./shardcontroller", "./cmd/...")
	require.NoError(t, err)
	require.Contains(t, imports, "shardkv/internal/protocol\n")
	for name := range strings.FieldsSeq(imports) {
		assert.NotRegexp(t, "raft|tls|x509|http|prometheus", name)
	}
	libraries, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	require.NoError(t, err)
	assert.NotRegexp(t, "raft|prometheus", string(libraries))
}

func TestTheCorePassesItsTests(t *testing.T) {
	report, err := Run(writeCore(t), "go", "test", "-v", "./...")
	require.NoError(t, err)
	require.Len(t, course.Tests(), 12)
	for _, name := range course.Tests() {
		passed := strings.Contains(report, "--- PASS: "+course.Function(name)+" ")
		assert.True(t, passed, "%s did not run", name)
	}
}

func TestTheCoresLinksLeadSomewhere(t *testing.T) {
	files, err := Core(root)
	require.NoError(t, err)
	link := regexp.MustCompile(`\]\(([^)#:]+)[)#]`)
	for page, text := range files {
		if path.Ext(page) != ".md" {
			continue
		}
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			_, found := files[path.Join(path.Dir(page), match[1])]
			assert.True(t, found, "%s links to %s, which is not in the core", page, match[1])
		}
	}
}

func TestSomeonesWorkIsNeverOverwritten(t *testing.T) {
	out := t.TempDir()
	mine := filepath.Join(out, "README.md")
	require.NoError(t, os.WriteFile(mine, []byte("mine"), 0o644))
	files := Files{"README.md": "theirs"}

	assert.ErrorContains(t, files.Write(out), "is not empty")
	assert.ErrorContains(t, files.Write(mine), "name a new directory")
	kept, err := os.ReadFile(mine)
	require.NoError(t, err)
	assert.Equal(t, "mine", string(kept))
}
