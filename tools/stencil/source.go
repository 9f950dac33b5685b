package main

// This file finds a function in Go source, and takes it or its body out.

import (
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strconv"
	"strings"

	"shardkv/tools/core/tree"
)

// A file is Go source. It is edited as text, at the places that its syntax tree
// gives, so that everything else keeps its comments and its layout.
type file struct {
	path   string // relative to the module's root
	text   string
	syntax *ast.File
}

// findFunction finds a function such as "Start" or "Server.poll" in the package in dir.
func findFunction(files tree.Files, dir, name string) (*file, *ast.FuncDecl, error) {
	for filePath, text := range files {
		if path.Dir(filePath) != dir || path.Ext(filePath) != ".go" {
			continue
		}
		f := &file{path: filePath}
		if err := f.setText(text); err != nil {
			return nil, nil, err
		}
		for _, declaration := range f.syntax.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok && f.nameOf(function) == name {
				return f, function, nil
			}
		}
	}
	return nil, nil, fmt.Errorf("%s no longer has %s; bring tools/stencil/parts.go into line with it", dir, name)
}

// removeFunction removes a function with its comment.
func removeFunction(files tree.Files, dir, name string) error {
	f, function, err := findFunction(files, dir, name)
	if err != nil {
		return err
	}
	start := function.Pos()
	if function.Doc != nil {
		start = function.Doc.Pos()
	}
	if err := f.replace(start, function.End(), ""); err != nil {
		return err
	}
	return f.saveIn(files)
}

func (f *file) setText(text string) (err error) {
	f.text = text
	f.syntax, err = parser.ParseFile(token.NewFileSet(), f.path, text, parser.ParseComments|parser.SkipObjectResolution)
	return err
}

func (f *file) offset(pos token.Pos) int { return int(pos - f.syntax.FileStart) }

func (f *file) textOf(node ast.Node) string {
	return f.text[f.offset(node.Pos()):f.offset(node.End())]
}

func (f *file) replace(start, end token.Pos, text string) error {
	return f.setText(f.text[:f.offset(start)] + text + f.text[f.offset(end):])
}

func (f *file) nameOf(function *ast.FuncDecl) string {
	if function.Recv == nil {
		return function.Name.Name
	}
	receiver := strings.TrimPrefix(f.textOf(function.Recv.List[0].Type), "*")
	receiver, _, _ = strings.Cut(receiver, "[") // type parameters
	return receiver + "." + function.Name.Name
}

// addImport puts a package of this module among the file's imports.
func (f *file) addImport(importPath string) error {
	line := strconv.Quote(importPath)
	if strings.Contains(f.text, line) {
		return nil
	}
	block, ok := f.syntax.Decls[0].(*ast.GenDecl)
	if !ok || block.Tok != token.IMPORT || !block.Rparen.IsValid() {
		return f.replace(f.syntax.Name.End(), f.syntax.Name.End(), "\n\nimport "+line)
	}
	if !strings.Contains(f.textOf(block), `"shardkv/`) {
		line = "\n" + line // This module's packages are a group of their own.
	}
	return f.replace(block.Rparen, block.Rparen, line+"\n")
}

// saveIn drops the imports that only the answer used, and puts the file back.
func (f *file) saveIn(files tree.Files) error {
	used := map[string]bool{}
	for node := range ast.Preorder(f.syntax) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			used[f.textOf(selector.X)] = true
		}
	}
	// Going backwards, each cut leaves the places of the other imports as they were.
	text := f.text
	for _, spec := range slices.Backward(f.syntax.Imports) {
		if !used[importName(spec)] {
			lineStart := strings.LastIndex(text[:f.offset(spec.Pos())], "\n")
			text = text[:lineStart] + text[f.offset(spec.End()):]
		}
	}
	formatted, err := format.Source([]byte(text))
	if err != nil {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	files[f.path] = string(formatted)
	return nil
}

// importName returns what the file calls an imported package.
func importName(spec *ast.ImportSpec) string {
	if spec.Name != nil {
		return spec.Name.Name
	}
	importPath := strings.Trim(spec.Path.Value, `"`)
	return path.Base(strings.TrimSuffix(importPath, "/v2"))
}
