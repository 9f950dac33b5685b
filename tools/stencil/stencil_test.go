package main

import (
	"go/ast"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tools/core/tree"
)

// These tests are quick. Compiling and grading are left to "make stencil-check".

const root = "../.."

func generate(t *testing.T, s stencil) (core, files tree.Files) {
	t.Helper()
	core, err := tree.Core(root)
	require.NoError(t, err)
	files, err = s.generate()
	require.NoError(t, err)
	return core, files
}

func TestNoAnswerIsLeftInAStencil(t *testing.T) {
	s := stencil{root: root, hard: true}
	core, files := generate(t, s)
	for _, part := range s.parts() {
		for _, task := range part.Tasks {
			for _, name := range append([]string{task.Name}, task.helpers...) {
				f, function, err := findFunction(core, task.Dir, name)
				require.NoError(t, err)
				assert.NotContains(t, files[f.path], f.textOf(function.Body), name)
			}
			assert.Contains(t, files["HANDOUT.md"], "`"+task.Name+"`")
		}
		for _, test := range part.Tests {
			assert.Contains(t, files["HANDOUT.md"], "`"+test.Name+"`")
		}
	}
	for name := range files {
		assert.NotRegexp(t, "^docs/", name, "the tour explains the answers")
		if strings.HasSuffix(name, "_test.go") {
			assert.NotContains(t, []string{"shardcontroller", "server", "client"}, path.Dir(name), "their tests have models of the answers")
		}
	}
}

func TestAStencilChangesNothingButItsTasks(t *testing.T) {
	s := stencil{root: root, hard: true}
	assigned := map[string]bool{}
	for _, part := range s.parts() {
		for _, task := range part.Tasks {
			for _, name := range append([]string{task.Name}, task.helpers...) {
				assigned[task.Dir+" "+name] = true
			}
		}
	}
	given := func(name, text string) (declarations []string) {
		f := &file{path: name}
		require.NoError(t, f.setText(text))
		for _, declaration := range f.syntax.Decls {
			function, ok := declaration.(*ast.FuncDecl)
			isTask := ok && assigned[path.Dir(name)+" "+f.nameOf(function)]
			if !isTask && !strings.HasPrefix(f.textOf(declaration), "import") {
				declarations = append(declarations, f.textOf(declaration))
			}
		}
		return declarations
	}

	core, files := generate(t, s)
	for name, text := range core {
		if path.Ext(name) == ".go" && s.keeps(name) {
			assert.Equal(t, given(name, text), given(name, files[name]), name)
		}
	}
}

func TestASolvedStencilHasTheCoresCode(t *testing.T) {
	for _, hard := range []bool{false, true} {
		s := stencil{root: root, hard: hard}
		var err error
		s.solved, err = parseSolved("all", len(s.parts()))
		require.NoError(t, err)
		core, files := generate(t, s)
		for name, text := range core {
			if path.Ext(name) == ".go" && s.keeps(name) {
				assert.Equal(t, text, files[name], name)
			}
		}
	}
}

func TestSolvedIsANumberOfPartsOrAll(t *testing.T) {
	for text, want := range map[string]int{"0": 0, "6": 6, "all": 6} {
		solved, err := parseSolved(text, 6)
		require.NoError(t, err)
		assert.Equal(t, want, solved)
	}
	for _, text := range []string{"7", "-1", "some", ""} {
		_, err := parseSolved(text, 6)
		assert.ErrorContains(t, err, "from 0 to 6 can be solved")
	}
}

func TestAFunctionThatIsGoneIsAnError(t *testing.T) {
	core, err := tree.Core(root)
	require.NoError(t, err)
	gone := task{Dir: "common", Name: "Config.GetOwner"}
	assert.ErrorContains(t, gone.assign(core, 1), "common no longer has Config.GetOwner")
}
