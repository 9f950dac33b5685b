package api

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/process"
	"shardkv/tests/release/checkout"
)

func TestTheProgramPrintsTheSameWithEitherVersion(t *testing.T) {
	releasePrograms, err := checkout.Programs(process.ModuleRoot(t))
	require.NoError(t, err)
	currentPrograms := filepath.Dir(process.Path(t, "server"))
	old, rebuilt := buildProgram(t, releaseModule(t)), buildProgram(t, currentModule(t))

	t.Run("with servers of its own", func(t *testing.T) {
		certs := filepath.Join(t.TempDir(), "certs")
		run(t, filepath.Join(releasePrograms, "kvctl"), "certs", certs)
		want := run(t, old, "-certs", certs)
		require.Contains(t, want, "# a ring file")
		assert.Equal(t, want, run(t, rebuilt, "-certs", certs))
	})
	t.Run("with the other version's servers", func(t *testing.T) {
		want := run(t, old, startCluster(t, releasePrograms))
		require.Contains(t, want, "# end of cluster")
		assert.Equal(t, want, run(t, old, startCluster(t, currentPrograms)), "built with the release")
		assert.Equal(t, want, run(t, rebuilt, startCluster(t, releasePrograms)), "built with today's packages")
	})
}

func programFiles(t *testing.T) []string {
	t.Helper()
	files, err := filepath.Glob("testdata/program/*.go")
	require.NoError(t, err)
	for i := range files {
		files[i], err = filepath.Abs(files[i])
		require.NoError(t, err)
	}
	return files
}

// buildProgram builds the user's program with a module's packages.
func buildProgram(t *testing.T, module string) string {
	t.Helper()
	executable := filepath.Join(t.TempDir(), "program")
	goCommand(t, module, append([]string{"build", "-ldflags=-s", "-o", executable}, programFiles(t)...)...)
	return executable
}

func run(t *testing.T, executable string, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), executable, args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

// startCluster starts the cluster that the program expects, from a directory of
// executables. It returns the controller's address.
func startCluster(t *testing.T, programs string) string {
	t.Helper()
	controller := process.StartFile(t, filepath.Join(programs, "shardcontroller"), "0", "--data-dir", t.TempDir()).AwaitReady()
	for _, name := range []string{"shard-a", "shard-b"} {
		addr := process.FreeAddress(t)
		process.StartFile(t, filepath.Join(programs, "server"), addr, controller,
			"--data-dir", t.TempDir(), "--group", name, "--members", addr, "--poll", "20ms").AwaitReady()
	}
	return controller
}

func TestTheProgramUsesEveryReleasedName(t *testing.T) {
	positions := token.NewFileSet()
	var files []*ast.File
	var imports []string
	for _, path := range programFiles(t) {
		file, err := parser.ParseFile(positions, path, nil, 0)
		require.NoError(t, err)
		files = append(files, file)
		for _, spec := range file.Imports {
			imports = append(imports, strings.Trim(spec.Path.Value, `"`))
		}
	}
	release := compile(t, releaseModule(t), imports...)
	info := &types.Info{Uses: map[*ast.Ident]types.Object{}}
	program, err := (&types.Config{Importer: release}).Check("main", positions, files, info)
	require.NoError(t, err)

	used := map[types.Object]bool{}
	for _, object := range info.Uses {
		used[object] = true
	}
	// The program calls the clients' data methods through its interface "store".
	store := program.Scope().Lookup("store").Type().Underlying().(*types.Interface)
	for _, name := range []string{"ShardKvClient", "SimpleClient"} {
		client := load(t, release, "shardkv/client").Scope().Lookup(name).Type()
		for method := range store.Methods() {
			implementation, _, _ := types.LookupFieldOrMethod(client, true, nil, method.Name())
			used[implementation] = used[implementation] || used[method]
		}
	}

	for _, path := range releasedPackages {
		names := exportedNames(load(t, release, path))
		require.NotEmpty(t, names)
		for _, object := range names {
			assert.True(t, used[object], "the program does not use %s", object)
		}
	}
}

// exportedNames returns a package's exported declarations, with their exported
// fields and methods.
func exportedNames(p *types.Package) []types.Object {
	var names []types.Object
	add := func(object types.Object) {
		if object.Exported() {
			names = append(names, object)
		}
	}
	for _, name := range p.Scope().Names() {
		object := p.Scope().Lookup(name)
		add(object)
		if _, isType := object.(*types.TypeName); !isType || !object.Exported() {
			continue
		}
		receiver := object.Type()
		if !types.IsInterface(receiver) {
			receiver = types.NewPointer(receiver)
		}
		for method := range types.NewMethodSet(receiver).Methods() {
			add(method.Obj())
		}
		if structure, ok := object.Type().Underlying().(*types.Struct); ok {
			for field := range structure.Fields() {
				add(field)
			}
		}
	}
	return names
}
