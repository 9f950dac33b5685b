package main

import (
	"flag"
	"fmt"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/course"
	"shardkv/tools/core/tree"
)

// These tests are quick. Compiling and grading are left to "make stencil-check".

const root = "../.."

var update = flag.Bool("update", false, "record the core's code as the one that the answers follow")

func generate(t *testing.T, s stencil) tree.Files {
	t.Helper()
	files, err := s.generate()
	require.NoError(t, err)
	return files
}

func TestTheAnswersFollowTheCore(t *testing.T) {
	const recorded = "testdata/fingerprints.txt"
	core, err := tree.Core(root)
	require.NoError(t, err)
	now, err := fingerprints(core)
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile(recorded, []byte(now), 0o644))
	}
	before, err := os.ReadFile(recorded)
	require.NoError(t, err)
	assert.Equal(t, string(before), now, "Code that a stencil replaces has changed. If the glue or the answers in "+
		"tools/stencil/files should change too, change them. Then run: go test ./tools/stencil -update")
}

func TestABareStencilHasNoAnswer(t *testing.T) {
	files := generate(t, stencil{root: root, hard: true})
	for name, text := range files {
		assert.NotRegexp(t, "^docs/", name, "the tour explains the answers")
		if strings.HasSuffix(name, "_test.go") {
			assert.Contains(t, []string{coursePackage, faultsPackage}, path.Dir(name), "other tests have models of the answers")
		}
		assert.NotContains(t, name, "puzzles", "they are the rules that students invent")
		if isStudents(name) {
			assert.NotRegexp(t, `\.(Send|Freeze|Begin|SetRecord|Members)\b`, text, name)
		}
	}
	for _, c := range cuts {
		f, err := parse(c.file, files[c.file])
		require.NoError(t, err)
		for _, name := range c.names {
			_, err := f.find(name)
			assert.Error(t, err, name)
		}
		assert.NotContains(t, f.text, "// This file", c.file)
	}
}

func TestSolvingAStageChangesOnlyTheStudentsFiles(t *testing.T) {
	before := generate(t, stencil{root: root, hard: true})
	for solved := 1; solved <= finished(root).solved; solved++ {
		after := generate(t, stencil{root: root, hard: true, solved: solved})
		var changed []string
		for name, text := range after {
			if text != before[name] {
				changed = append(changed, name)
				assert.True(t, isStudents(name), name)
			}
		}
		assert.NotEmpty(t, changed, "stage %d", solved)
		before = after
	}
}

func TestAStudentReadsAboutAThousandLines(t *testing.T) {
	lines := 0
	for name, text := range generate(t, finished(root)) {
		if name == "README.md" || name == "HANDOUT.md" || strings.HasPrefix(name, studentsDir+"/") {
			lines += strings.Count(text, "\n")
		}
	}
	t.Log(lines, "lines, with every answer")
	assert.LessOrEqual(t, lines, 1000)
}

func TestStudentsCodeCanReachOnlyWhatIsGiven(t *testing.T) {
	for name, text := range generate(t, finished(root)) {
		if isStudents(name) {
			assert.NotContains(t, strings.ReplaceAll(text, `"shardkv/assignment/given"`, ""), `"shardkv/`, name)
		}
	}
}

func TestEveryStageHasItsTestsASectionAndHints(t *testing.T) {
	for s, points := range map[stencil]int{{root: root}: 100, {root: root, hard: true}: 145} {
		files := generate(t, s)
		assert.Equal(t, points, s.rubric().Points())
		for _, name := range course.Tests() {
			_, graded := s.rubric().Find(name)
			assert.True(t, graded, name)
		}
		for _, test := range s.rubric().Tests() {
			assert.Contains(t, files["HANDOUT.md"], "`"+test.Name+"`")
		}
		for stage := 1; stage <= len(stages)+1; stage++ {
			_, hasHints := files[fmt.Sprintf(".hints/%d.txt", stage)]
			assert.Equal(t, stage <= s.stageCount(), hasHints, "stage %d", stage)
			assert.Equal(t, stage <= s.stageCount(), strings.Contains(files["HANDOUT.md"], fmt.Sprintf("## Stage %d: ", stage)))
		}
	}
}

func TestEveryMistakeCanStillBeMade(t *testing.T) {
	s := finished(root)
	answers := generate(t, s)
	assert.GreaterOrEqual(t, len(mistakes), 20)
	for _, m := range mistakes {
		_, err := m.made(answers, s.rubric())
		assert.NoError(t, err, m.name)
	}
}

func TestSolvedIsANumberOfStagesOrAll(t *testing.T) {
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

func TestCodeThatIsGoneIsAnError(t *testing.T) {
	core, err := tree.Core(root)
	require.NoError(t, err)
	assert.ErrorContains(t, cut{"common/config.go", []string{"Config.GetOwner"}}.apply(core), "no longer has Config.GetOwner")
	assert.ErrorContains(t, edit{"common/config.go", "GetOwner", ""}.apply(core), "has 0 places")
}
