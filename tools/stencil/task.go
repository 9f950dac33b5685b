package main

import (
	"fmt"
	"go/ast"
	"strings"

	"shardkv/tests/course"
)

const (
	todoPackage   = "internal/todo"
	faultsPackage = "tests/faults"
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
	summary   string   // in place of the function's comment, where that tells of extras
	contract  string   // for the TODO
	helpers   []string // removed too, since they are part of the answer
	given     string   // statements that stay, so that earlier parts work
	// The last statement, with %s for the error. By default it panics, which suits
	// a function that has no error, or whose caller would only try again.
	ending string
}

// assign replaces the function's body with its contract.
func (t task) assign(p *pkg, part int) error {
	if err := p.drop(t.helpers); err != nil {
		return err
	}
	f, node, err := p.find(t.Name)
	if err != nil {
		return err
	}
	function, ok := node.(*ast.FuncDecl)
	if !ok {
		return p.gone("the function " + t.Name)
	}
	from, _ := f.extent(function)
	head := f.text[from:f.offset(function.Body.Pos())]
	if t.summary != "" {
		head = comment(t.summary) + f.text[f.offset(function.Pos()):f.offset(function.Body.Pos())]
	}
	ending := t.ending
	if ending == "" {
		ending = "panic(%s)"
	}
	ending = strings.Replace(ending, "%s", fmt.Sprintf("todo.Error(%q, %q, %d)", t.Name, f.path, part), 1)
	body := t.given + "\n" + comment(fmt.Sprintf("TODO(part %d): %s", part, strings.TrimSpace(t.contract))) + ending
	if err := f.splice(from, f.offset(function.End()), head+"{\n"+strings.TrimSpace(body)+"\n}"); err != nil {
		return err
	}
	return f.addImport(todoPackage)
}

func comment(text string) string {
	return "// " + strings.ReplaceAll(text, "\n", "\n// ") + "\n"
}
