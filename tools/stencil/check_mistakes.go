package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"shardkv/tests/course"
	"shardkv/tools/core/tree"
)

// checkMistakes makes each mistake in a finished stencil, and grades the one test that
// should catch it. If words are given, it takes only the mistakes whose names have one.
func checkMistakes(root string, words []string, out io.Writer) error {
	s := finished(root)
	answers, err := s.generate()
	if err != nil {
		return err
	}
	dir, remove, err := s.writeScratch()
	defer remove()
	if err != nil {
		return err
	}
	var failures []error
	for _, m := range mistakes {
		if len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(m.name, word) }) {
			continue
		}
		mark, err := m.grade(dir, answers, s.rubric())
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", m.name, err))
			continue
		}
		fmt.Fprintf(out, "ok  %s: loses %d points in %s\n      %s\n", m.name, mark.MaxScore, mark.Name, reasonOf(mark))
	}
	return errors.Join(failures...)
}

// made returns the files that differ in a stencil with the mistake in it.
func (m mistake) made(answers tree.Files, rubric course.Rubric) (tree.Files, error) {
	test, graded := rubric.Find(m.test)
	if !graded {
		return nil, fmt.Errorf("%s is not graded", m.test)
	}
	// The other files of the package are there to undo the mistake before this one.
	files := maps.Clone(answers)
	maps.DeleteFunc(files, func(name, _ string) bool { return !isStudents(name) })
	name := studentsDir + "/" + m.file
	for _, c := range m.changes {
		if err := (edit{name, c.right, c.wrong}).apply(files); err != nil {
			return nil, err
		}
	}
	var err error
	if files[name], err = tidy(name, files[name]); err != nil {
		return nil, err
	}
	files[course.RubricFile], err = rubricText(course.Rubric{{Title: m.name, Tests: []course.Test{test}}})
	return files, err
}

func (m mistake) grade(dir string, answers tree.Files, rubric course.Rubric) (mark course.Mark, err error) {
	files, err := m.made(answers, rubric)
	if err != nil {
		return mark, err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			return mark, err
		}
	}
	results, err := grade(dir, false)
	if err != nil {
		return mark, err
	}
	switch mark = results.Tests[0]; {
	case mark.Score > 0:
		return mark, fmt.Errorf("%s does not notice", m.test)
	case !strings.Contains(reasonOf(mark), m.says):
		return mark, fmt.Errorf("%s should say %q, but says:\n%s%s", m.test, m.says, results.Output, reasonOf(mark))
	}
	return mark, nil
}

// reasonOf returns the line that "make grade" prints under a failed test.
func reasonOf(mark course.Mark) string {
	reason, _, _ := strings.Cut(mark.Output, "\n")
	return reason
}
