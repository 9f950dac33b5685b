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
	coursePackage = "tests/course"
	faultsPackage = "tests/faults"
	simnetPackage = "internal/sim/simnet"
	graderPackage = "tools/check"
)

// testedPackages keep their tests in a stencil. The other packages' tests are
// about plumbing, or hold models of the answers.
var testedPackages = []string{coursePackage, "common", "internal/keyspace"}

// templates are the files that only a stencil has, each with ".tmpl" after its name.
//
//go:embed all:files
var templates embed.FS

// A stencil is one kind of starting repository.
type stencil struct {
	root   string // of this module
	hard   bool
	solved int // how many parts keep their bodies
}

func (s stencil) parts() []part {
	if s.hard {
		return append(slices.Clone(courseParts), handoffPart)
	}
	return courseParts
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

// generate returns the core with the grader and the handout, and without the answers.
func (s stencil) generate() (tree.Files, error) {
	files, err := tree.Core(s.root)
	if err != nil {
		return nil, err
	}
	if err := files.AddPackage(os.DirFS(s.root), graderPackage); err != nil {
		return nil, err
	}
	maps.DeleteFunc(files, func(name, _ string) bool { return !s.keeps(name) })

	places := map[string]string{} // the file of each task
	for i, part := range s.parts() {
		for _, t := range part.Tasks {
			f, _, err := findFunction(files, t.Dir, t.Name)
			if err != nil {
				return nil, err
			}
			places[t.Name] = f.path
			if i < s.solved {
				continue
			}
			if err := t.assign(files, i+1); err != nil {
				return nil, err
			}
		}
	}

	rubric, err := json.MarshalIndent(s.rubric(), "", "  ")
	if err != nil {
		return nil, err
	}
	files[course.RubricFile] = string(rubric) + "\n"
	return files, s.addTemplates(files, places)
}

// keeps reports whether students get a file of the core.
func (s stencil) keeps(name string) bool {
	dir := path.Dir(name)
	switch {
	case strings.HasPrefix(name, "docs/"):
		return false // The tour and the handoff walk through the answers.
	case dir == faultsPackage || dir == simnetPackage:
		return s.hard
	case strings.HasSuffix(name, "_test.go"):
		return slices.Contains(testedPackages, dir)
	}
	return true
}

func (s stencil) rubric() (rubric course.Rubric) {
	for i, part := range s.parts() {
		rubric = append(rubric, course.Part{Title: fmt.Sprintf("Part %d: %s", i+1, part.Title), Tests: part.Tests})
	}
	return rubric
}

func (s stencil) addTemplates(files tree.Files, places map[string]string) error {
	functions := template.FuncMap{
		"part":   func(number int) part { return s.parts()[number-1] },
		"fileOf": func(t task) string { return places[t.Name] },
	}
	var dirs []string
	for _, file := range places {
		dirs = append(dirs, path.Dir(file))
	}
	slices.Sort(dirs)
	facts := struct {
		Hard   bool
		Rubric course.Rubric
		Dirs   []string // that students edit
	}{s.hard, s.rubric(), slices.Compact(dirs)}

	return fs.WalkDir(templates, "files", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		page, err := template.New(entry.Name()).Funcs(functions).ParseFS(templates, name)
		if err != nil {
			return err
		}
		var text strings.Builder
		err = page.Execute(&text, facts)
		files[strings.TrimSuffix(strings.TrimPrefix(name, "files/"), ".tmpl")] = text.String()
		return err
	})
}
