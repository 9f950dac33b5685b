package main

import (
	"cmp"
	"fmt"
	"strings"

	"shardkv/tests/course"
	"shardkv/tools/core/tree"
)

// A part is one section of the handout. Its tests pass once it and the parts
// before it are written, and not sooner.
type part struct {
	Title string
	Tasks []task
	Tests []course.Test
}

// A task is a function whose body students write.
type task struct {
	Dir, Name string
	contract  string   // for the TODO
	helpers   []string // functions that are removed whole, since they are part of the answer
	given     string   // statements before the TODO, so that earlier parts work
	// The statements after the TODO, with %s for the error. By default they panic, which
	// suits a function that has no error, or whose caller would only try again.
	ending string
}

// assign replaces the function's body with its contract.
func (t task) assign(files tree.Files, part int) error {
	for _, helper := range t.helpers {
		if err := removeFunction(files, t.Dir, helper); err != nil {
			return err
		}
	}
	f, function, err := findFunction(files, t.Dir, t.Name)
	if err != nil {
		return err
	}
	contract := fmt.Sprintf("TODO(part %d): %s", part, strings.TrimSpace(t.contract))
	notWritten := fmt.Sprintf("todo.Error(%q, %q, %d)", t.Name, f.path, part)
	ending := strings.Replace(cmp.Or(t.ending, "panic(%s)"), "%s", notWritten, 1)
	body := strings.TrimSpace(t.given + "\n" + comment(contract) + ending)

	if err := f.replace(function.Body.Pos(), function.Body.End(), "{\n"+body+"\n}"); err != nil {
		return err
	}
	if err := f.addImport("shardkv/internal/todo"); err != nil {
		return err
	}
	return f.saveIn(files)
}

func comment(text string) string {
	return "// " + strings.ReplaceAll(text, "\n", "\n// ") + "\n"
}
