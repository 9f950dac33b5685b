package main

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"shardkv/tests/course"
)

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

// contents are a repository's files, by path.
type contents map[string]string

func (s stencil) parts() []part {
	if s.hard {
		return append(slices.Clone(courseParts), handoffPart)
	}
	return courseParts
}

// publish writes the stencil into out, and makes sure that it compiles.
func (s stencil) publish(out string) error {
	entries, err := os.ReadDir(out)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; name a new directory", err)
	}
	if len(entries) > 0 {
		return fmt.Errorf("%s is not empty, and may hold someone's work; name a new directory", out)
	}
	if err := s.write(out); err != nil {
		return err
	}
	if _, err := run(out, nil, "go", "vet", "./..."); err != nil {
		return fmt.Errorf("the stencil in %s does not compile; bring tools/stencil into line with the source: %w", out, err)
	}
	return nil
}

func (s stencil) write(out string) error {
	files, err := s.generate()
	if err != nil {
		return err
	}
	for name, text := range files {
		path, mode := filepath.Join(out, name), fs.FileMode(0o644)
		if strings.HasPrefix(text, "#!") {
			mode = 0o755
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), mode); err != nil {
			return err
		}
	}
	_, err = run(out, nil, "go", "mod", "tidy")
	return err
}

func (s stencil) generate() (contents, error) {
	if s.solved < 0 || s.solved > len(s.parts()) {
		return nil, fmt.Errorf("this stencil has %d parts, so from 0 to %[1]d can be solved", len(s.parts()))
	}
	files, places := contents{}, map[string]string{}
	pending, seen := slices.Clone(roots), map[string]bool{todoPackage: true}
	if s.hard {
		pending = append(pending, faultsPackage)
	}
	for ; len(pending) > 0; pending = pending[1:] {
		if dir := pending[0]; !seen[dir] {
			seen[dir] = true
			imports, err := s.addPackage(files, places, dir)
			if err != nil {
				return nil, err
			}
			pending = append(pending, imports...)
		}
	}
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(s.root, name))
		if err != nil {
			return nil, err
		}
		files[name] = string(text)
	}
	rubric, err := json.MarshalIndent(s.rubric(), "", "  ")
	files[course.RubricFile] = string(rubric) + "\n"
	return files, errors.Join(err, s.addTemplates(files, places))
}

// addPackage adds what a stencil has of dir, notes the file of each function
// that is assigned there, and returns the directories that it imports.
func (s stencil) addPackage(files contents, places map[string]string, dir string) (imports []string, err error) {
	p, err := trims[dir].apply(s.root, dir)
	if err != nil {
		return nil, err
	}
	for i, part := range s.parts() {
		for _, t := range part.Tasks {
			if t.Dir != dir {
				continue
			}
			f, _, err := p.find(t.Name)
			if err == nil && i >= s.solved {
				err = t.assign(p, i+1)
			}
			if err != nil {
				return nil, err
			}
			places[t.Name] = f.path
		}
	}
	for _, f := range p.files {
		if err := f.tidy(); err != nil {
			return nil, err
		}
		files[f.path] = f.text
		for _, spec := range f.syntax.Imports {
			if imported, ours := strings.CutPrefix(importPath(spec), module); slices.Contains(extras, imported) {
				return nil, fmt.Errorf("%s brings in %s, which is no part of the core; trim it in tools/stencil/core.go", f.path, imported)
			} else if ours {
				imports = append(imports, imported)
			}
		}
	}
	return imports, nil
}

func (t trim) apply(root, dir string) (*pkg, error) {
	p, err := readPackage(root, dir, func(name string) bool {
		return slices.Contains(t.tests, name) || !strings.HasSuffix(name, "_test.go")
	})
	if err != nil {
		return nil, err
	}
	var failures []error
	for _, name := range t.tests {
		_, err := p.file(name)
		failures = append(failures, err)
	}
	for _, r := range t.relocations {
		failures = append(failures, p.relocate(r))
	}
	failures = append(failures, p.leaveOut(t.files), p.drop(t.declarations))
	for _, r := range t.rewordings {
		failures = append(failures, p.reword(r))
	}
	for _, expression := range t.mentions {
		failures = append(failures, p.cut(expression))
	}
	return p, errors.Join(failures...)
}

func (s stencil) rubric() (rubric course.Rubric) {
	for i, part := range s.parts() {
		rubric = append(rubric, course.Part{Title: fmt.Sprintf("Part %d: %s", i+1, part.Title), Tests: part.Tests})
	}
	return rubric
}

func (s stencil) addTemplates(files contents, places map[string]string) error {
	functions := template.FuncMap{
		"part":   func(number int) part { return s.parts()[number-1] },
		"fileOf": func(t task) string { return places[t.Name] },
	}
	var dirs []string
	for _, file := range places {
		dirs = append(dirs, filepath.Dir(file))
	}
	slices.Sort(dirs)
	facts := struct {
		Hard   bool
		Rubric course.Rubric
		Dirs   []string // that students edit
	}{s.hard, s.rubric(), slices.Compact(dirs)}

	return fs.WalkDir(templates, "files", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		page, err := template.New(entry.Name()).Funcs(functions).ParseFS(templates, path)
		if err != nil {
			return err
		}
		var text strings.Builder
		err = page.Execute(&text, facts)
		files[strings.TrimSuffix(strings.TrimPrefix(path, "files/"), ".tmpl")] = text.String()
		return err
	})
}

// run runs a program in dir, and returns all that it prints.
func run(dir string, env []string, program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, output)
	}
	return string(output), err
}
