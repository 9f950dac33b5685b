package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"shardkv/tests/course"
	"shardkv/tools/core/tree"
)

// checkStencils grades the plain stencil with no bodies and with all, and the
// harder one without and with its own part. With everyPart it grades each step between too.
func checkStencils(root string, everyPart bool, out io.Writer) error {
	var stencils []stencil
	for solved := range len(courseParts) + 1 {
		stencils = append(stencils, stencil{root: root, solved: solved})
	}
	stencils = append(stencils, stencil{root: root, hard: true})
	if !everyPart {
		stencils = []stencil{stencils[0], stencils[len(courseParts)]}
	}
	for _, solved := range []int{len(courseParts), len(courseParts) + 1} {
		stencils = append(stencils, stencil{root: root, hard: true, solved: solved})
	}
	for _, s := range stencils {
		name := fmt.Sprintf("%d of %d parts solved", s.solved, len(s.parts()))
		results, err := s.grade()
		if err == nil {
			err = s.checkMarks(results)
		}
		if err != nil {
			return fmt.Errorf("with %s: %w", name, err)
		}
		fmt.Fprintf(out, "ok  %s: %d of %d points\n", name, results.Score, s.rubric().Points())
	}
	return nil
}

// grade runs "make grade" in a new stencil, as a student would.
func (s stencil) grade() (results course.Results, err error) {
	// The build cache knows a package by its directory, so this is always the same one.
	dir := filepath.Join(s.root, "build", ".stencil-check")
	if err := os.RemoveAll(dir); err != nil {
		return results, err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // "make clean" removes what is left.

	write := s.write
	if s.solved == 0 {
		write = s.publish
	}
	if err := write(dir); err != nil {
		return results, err
	}
	args := []string{"grade"}
	if s.solved < len(s.parts()) {
		args = append(args, "CC=false") // Only a finished stencil is worth the race detector's time.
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

// checkMarks makes sure that exactly the tests of the solved parts passed, and
// that every other course test names a function to write.
func (s stencil) checkMarks(results course.Results) error {
	marks := map[string]course.Mark{}
	for _, mark := range results.Tests {
		marks[mark.Name] = mark
	}
	var failures []error
	for i, part := range s.parts() {
		for _, test := range part.Tests {
			switch mark := marks[test.Name]; {
			case i < s.solved && mark.Score != test.Points:
				failures = append(failures, fmt.Errorf("%s should pass:\n%s%s", test.Name, results.Output, mark.Output))
			case i >= s.solved && mark.Score != 0:
				failures = append(failures, fmt.Errorf("%s passes before part %d is written", test.Name, i+1))
			case i >= s.solved && test.Package != faultsPackage && !strings.HasPrefix(mark.Output, course.NotWritten):
				failures = append(failures, fmt.Errorf("%s does not say what to write:\n%s%s", test.Name, results.Output, mark.Output))
			}
		}
	}
	return errors.Join(failures...)
}
