package main

import (
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"text/template"

	"shardkv/tests/course"
	"shardkv/tools/core/tree"
)

const (
	labPage     = "internal/course/lab/page/*"
	studentsDir = "assignment"
)

// studentsTools are the packages of the grader, the replay and the lab.
var studentsTools = []string{
	"tools/check", "tools/wasm", "tools/replay",
	"internal/course/lab", "tools/lab", "tools/lab/engine", "tools/lab/site",
}

// isStudents reports whether students write a file of a stencil.
func isStudents(name string) bool { return path.Dir(name) == studentsDir }

// namedFaultTests check the core's own protocol, down to its messages and its log
// lines. A student's protocol may differ from that and be right.
var namedFaultTests = []string{
	faultsPackage + "/membership_test.go", faultsPackage + "/moves_test.go",
	faultsPackage + "/network_test.go", faultsPackage + "/pressure_test.go",
}

// templates are the files that only a stencil has, each with ".tmpl" after its name.
//
//go:embed all:files
var templates embed.FS

// A stencil is one kind of starting repository.
type stencil struct {
	root   string // of this module
	hard   bool
	solved int // how many stages have their answers
}

func (s stencil) stageCount() int {
	if s.hard {
		return len(stages) + 1
	}
	return len(stages)
}

func (s stencil) rubric() course.Rubric {
	if s.hard {
		return append(slices.Clone(stages), randomFaults, ringStage)
	}
	return stages
}

// publish writes the stencil into out, and makes sure that it compiles.
func (s stencil) publish(out string) error {
	if err := s.write(out); err != nil {
		return err
	}
	if _, err := tree.Run(out, "go", "vet", "./..."); err != nil {
		return fmt.Errorf("the stencil in %s does not compile; bring tools/stencil into line with the source: %w", out, err)
	}
	return nil
}

func (s stencil) write(out string) error {
	files, err := s.generate()
	if err != nil {
		return err
	}
	return files.Write(out)
}

// generate returns the core with the students' package in place of its protocol,
// and with the grader and the handout.
func (s stencil) generate() (tree.Files, error) {
	files, err := s.source()
	if err != nil {
		return nil, err
	}
	source := maps.Clone(files)
	for _, c := range cuts {
		if err := c.apply(files); err != nil {
			return nil, err
		}
	}
	edits := joints
	if s.hard {
		edits = slices.Concat(joints, ringJoints)
	}
	for _, e := range edits {
		if err := e.apply(files); err != nil {
			return nil, err
		}
	}
	if err := s.addTemplates(files); err != nil {
		return nil, err
	}
	for name, text := range files {
		if path.Ext(name) != ".go" || text == source[name] {
			continue
		}
		if files[name], err = tidy(name, text); err != nil {
			return nil, err
		}
	}
	files[course.RubricFile], err = rubricText(s.rubric())
	return files, err
}

func rubricText(rubric course.Rubric) (string, error) {
	text, err := json.MarshalIndent(rubric, "", "  ")
	return string(text) + "\n", err
}

// source returns the files that the stencil takes from this module, as they are here.
func (s stencil) source() (tree.Files, error) {
	files, err := tree.Core(s.root)
	if err != nil {
		return nil, err
	}
	module := os.DirFS(s.root)
	for _, dir := range studentsTools {
		if err := files.AddPackage(module, dir); err != nil {
			return nil, err
		}
	}
	page, err := fs.Glob(module, labPage)
	if err == nil {
		err = files.Add(module, page...)
	}
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(files, func(name, _ string) bool { return !studentsGet(name) })
	if s.hard {
		err = files.Add(module, ringFiles...)
	}
	return files, err
}

func studentsGet(name string) bool {
	switch {
	case strings.HasPrefix(name, "docs/"):
		return false // The tour and the handoff walk through the answers.
	case strings.HasSuffix(name, "_test.go"):
		// The packages' own tests are about plumbing, or about code that is cut.
		isGraded := path.Dir(name) == coursePackage || path.Dir(name) == faultsPackage
		return isGraded && !slices.Contains(namedFaultTests, name)
	}
	return true
}

// addTemplates adds each template that has something to say in this stencil.
func (s stencil) addTemplates(files tree.Files) error {
	functions := template.FuncMap{
		"solved": func(stage int) bool { return stage <= s.solved },
		"stage":  func(number int) course.Part { return append(slices.Clone(stages), ringStage)[number-1] },
	}
	facts := struct {
		Hard        bool
		Rubric      course.Rubric
		CourseTests []string
	}{s.hard, s.rubric(), course.Tests()}

	return fs.WalkDir(templates, "files", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		page, err := template.New(entry.Name()).Funcs(functions).ParseFS(templates, name)
		if err != nil {
			return err
		}
		var text strings.Builder
		if err := page.Execute(&text, facts); err != nil {
			return err
		}
		if text.Len() > 0 {
			files[strings.TrimSuffix(strings.TrimPrefix(name, "files/"), ".tmpl")] = text.String()
		}
		return nil
	})
}
