package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"shardkv/tests/course"
	"shardkv/tests/harness/hang"
	"shardkv/tools/core/tree"
)

// naiveCopy is the stage whose answer moves keys, but loses writes.
const naiveCopy = 3

// coreOnlyTests are the core's named fault tests that the answers need not pass.
// The core slows writers and copies in rounds, and students are not asked to.
const coreOnlyTests = "TestAMoveEndsHoweverFastTheWriters"

// checkStencils grades the bare stencil, the naive copy, and the harder stencil with
// every answer. With everyStage it grades each step between too.
func checkStencils(root string, everyStage bool, out io.Writer) error {
	stencils := []stencil{{root: root}, {root: root, solved: naiveCopy}}
	if everyStage {
		stencils = nil
		for solved := range len(stages) + 1 {
			stencils = append(stencils, stencil{root: root, solved: solved})
		}
		stencils = append(stencils, stencil{root: root, hard: true}, stencil{root: root, hard: true, solved: len(stages)})
	}
	for _, s := range append(stencils, finished(root)) {
		name := fmt.Sprintf("%d of %d stages solved", s.solved, s.stageCount())
		score, err := s.check()
		if err != nil {
			return fmt.Errorf("with %s: %w", name, err)
		}
		fmt.Fprintf(out, "ok  %s: %d of %d points\n", name, score, s.rubric().Points())
	}
	return nil
}

func finished(root string) stencil { return stencil{root: root, hard: true, solved: len(stages) + 1} }

// writeScratch writes the stencil into the build directory.
func (s stencil) writeScratch() (dir string, remove func(), err error) {
	// The build cache knows a package by its directory, so this is always the same one.
	dir = filepath.Join(s.root, "build", ".stencil-check")
	remove = func() { _ = os.RemoveAll(dir) } // "make clean" removes what is left.
	remove()
	if s.solved == 0 {
		return dir, remove, s.publish(dir)
	}
	return dir, remove, s.write(dir)
}

func (s stencil) check() (score int, err error) {
	dir, remove, err := s.writeScratch()
	defer remove()
	if err != nil {
		return 0, err
	}
	isFinished := s == finished(s.root)
	results, err := grade(dir, isFinished) // Only a finished stencil is worth the race detector's time.
	if err == nil {
		err = s.checkMarks(results)
	}
	if err == nil && s.solved == naiveCopy {
		err = checkStudentsTools(dir)
	}
	if err == nil && isFinished {
		err = s.checkAgainstCore(dir)
	}
	return results.Score, err
}

// grade runs "make grade" in a stencil, as a student would.
func grade(dir string, race bool) (results course.Results, err error) {
	args := []string{"grade"}
	if !race {
		args = append(args, "CC=false")
	}
	if _, err := tree.Run(dir, "make", args...); err != nil {
		return results, err
	}
	text, err := os.ReadFile(filepath.Join(dir, "results.json"))
	if err != nil {
		return results, err
	}
	return results, json.Unmarshal(text, &results)
}

// checkMarks makes sure that exactly the tests of the solved stages passed. A bare
// stencil must name a function to write, and no later one may merely hang.
func (s stencil) checkMarks(results course.Results) error {
	marks := map[string]course.Mark{}
	for _, mark := range results.Tests {
		marks[mark.Name] = mark
	}
	var failures []error
	for i, part := range s.rubric() {
		stage := i + 1
		if i >= len(stages) {
			stage = i // The random faults are a part, but belong to the stage before them.
		}
		for _, test := range part.Tests {
			switch mark := marks[test.Name]; {
			case stage <= s.solved && mark.Score != test.Points:
				failures = append(failures, fmt.Errorf("%s should pass:\n%s%s", test.Name, results.Output, mark.Output))
			case stage <= s.solved:
			case mark.Score != 0:
				failures = append(failures, fmt.Errorf("%s passes before stage %d is written", test.Name, stage))
			case s.solved == 0 && part.Requires == 0 && !strings.HasPrefix(mark.Output, course.NotWritten):
				failures = append(failures, fmt.Errorf("%s does not say what to write:\n%s%s", test.Name, results.Output, mark.Output))
			case strings.HasPrefix(mark.Output, hang.Prefix), strings.HasPrefix(mark.Output, "panic: "):
				failures = append(failures, fmt.Errorf("%s fails without telling why:\n%s", test.Name, mark.Output))
			}
		}
	}
	return errors.Join(failures...)
}

// checkStudentsTools runs what a student whose copy loses writes would turn to.
func checkStudentsTools(dir string) error {
	if _, err := tree.Run(dir, "make", "hint", "STAGE=4", "lab-site"); err != nil {
		return err
	}
	_, err := tree.Run(dir, "make", "replay")
	seed := regexp.MustCompile(`make replay (SEED=\d+)`).FindStringSubmatch(fmt.Sprint(err))
	if seed == nil {
		return errors.Join(errors.New("make replay finds no seed that fails"), err)
	}
	_, err = tree.Run(dir, "make", "replay", seed[1])
	if printed := fmt.Sprint(err); !strings.Contains(printed, "--- FAIL") || strings.Contains(printed, "panic: ") {
		return errors.Join(fmt.Errorf("make replay %s does not end in a failed check", seed[1]), err)
	}
	return nil
}

// checkAgainstCore runs the core's own fault tests on the answers. So the stencil
// cannot fall behind when the core learns to keep a new promise.
func (s stencil) checkAgainstCore(dir string) error {
	for _, name := range namedFaultTests {
		text, err := os.ReadFile(filepath.Join(s.root, name))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o644); err != nil {
			return err
		}
	}
	_, err := tree.Run(dir, "env", "CGO_ENABLED=0", "go", "test", "-vet=off", "-timeout=5m", "-skip=^TestStage|^TestRandomFaults|"+coreOnlyTests, "./"+faultsPackage)
	return err
}
