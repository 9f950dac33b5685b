// Package api tests that a Go program which was written for the release still
// compiles and behaves as it did.
package api

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/process"
	"shardkv/tests/release/checkout"
)

var releasedPackages = []string{"shardkv/client", "shardkv/common", "shardkv/net", "shardkv/server", "shardkv/shardcontroller"}

// releaseModule returns the directory of the release's source.
func releaseModule(t *testing.T) string {
	t.Helper()
	dir, err := checkout.Source(process.ModuleRoot(t))
	require.NoError(t, err)
	return dir
}

// currentModule returns the directory of today's source.
func currentModule(t *testing.T) string {
	t.Helper()
	// Path makes "go test" run this test again after any edit to the source.
	process.Path(t, "server")
	return process.ModuleRoot(t)
}

// goCommand runs the go command in a module, and returns what it printed.
func goCommand(t *testing.T, module string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir = module
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	cmd.Stderr = t.Output()
	output, err := cmd.Output()
	require.NoError(t, err, "%s in %s", cmd, module)
	return string(output)
}

// compile returns an importer of a module's released packages, and of the
// other packages that are named.
func compile(t *testing.T, module string, others ...string) types.Importer {
	t.Helper()
	args := append([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, releasedPackages...)
	compiled := map[string]string{}
	for line := range strings.Lines(goCommand(t, module, append(args, others...)...)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[path] = file
	}
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(compiled[path])
	})
}

func load(t *testing.T, from types.Importer, path string) *types.Package {
	t.Helper()
	loaded, err := from.Import(path)
	require.NoError(t, err)
	return loaded
}

// checkSource returns the types of a package that is given as one file's text.
func checkSource(t *testing.T, source string) *types.Package {
	t.Helper()
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, "", source, 0)
	require.NoError(t, err)
	checked, err := new(types.Config).Check(file.Name.Name, positions, []*ast.File{file}, nil)
	require.NoError(t, err)
	return checked
}
