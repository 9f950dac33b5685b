package main

import (
	"go/ast"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const root = "../.."

// This is quick enough for "make check". Compiling and grading are left to "make stencil-check".
func TestNoAnswerIsLeftInAStencil(t *testing.T) {
	s := stencil{root: root, hard: true}
	files, err := s.generate()
	require.NoError(t, err)

	for _, part := range s.parts() {
		for _, task := range part.Tasks {
			source, err := trims[task.Dir].apply(root, task.Dir)
			require.NoError(t, err)
			for _, name := range append([]string{task.Name}, task.helpers...) {
				f, node, err := source.find(name)
				require.NoError(t, err)
				answer := f.textOf(node.(*ast.FuncDecl).Body)
				assert.NotContains(t, files[f.path], answer, name)
			}
			assert.Contains(t, files["HANDOUT.md"], "`"+task.Name+"`")
		}
		for _, test := range part.Tests {
			assert.Contains(t, files["HANDOUT.md"], "`"+test.Name+"`")
		}
	}
	for name := range files {
		if strings.HasSuffix(name, "_test.go") {
			assert.NotContains(t, []string{"shardcontroller", "server", "client"}, path.Dir(name), "their tests have models of the answers")
		}
	}
}

func TestAFunctionThatIsGoneIsAnError(t *testing.T) {
	p, err := trim{}.apply(root, "common")
	require.NoError(t, err)
	assert.ErrorContains(t, task{Name: "Config.GetOwner"}.assign(p, 1), "common no longer has Config.GetOwner")

	for missing, stale := range map[string]trim{
		"ring.go":     {files: []string{"ring.go"}},
		"Config.ring": {declarations: []string{"Config.ring"}},
		"c.ring":      {mentions: []string{"c.ring"}},
		`"ring" in`:   {rewordings: []rewording{{"Config.Number", "ring", ""}}},
	} {
		_, err := stale.apply(root, "common")
		assert.ErrorContains(t, err, "common no longer has "+missing)
	}
}

func TestSomeonesWorkIsNeverOverwritten(t *testing.T) {
	out := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(out, "README.md"), []byte("mine"), 0o644))
	assert.ErrorContains(t, stencil{root: root}.publish(out), "is not empty")
	kept, err := os.ReadFile(filepath.Join(out, "README.md"))
	require.NoError(t, err)
	assert.Equal(t, "mine", string(kept))
}
