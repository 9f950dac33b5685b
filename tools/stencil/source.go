package main

// This file takes declarations and comments out of Go source.

import (
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/scanner"
	"go/token"
	"path"
	"slices"
	"strings"
)

// A file is Go source. It is edited as text, at the places that its syntax tree
// gives, so that everything else keeps its comments and its layout.
type file struct {
	path   string // relative to the module's root
	text   string
	syntax *ast.File
}

func parse(path, text string) (*file, error) {
	f := &file{path: path}
	return f, f.setText(text)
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

// codeOf returns a node's tokens, without comments and layout.
func (f *file) codeOf(node ast.Node) string {
	text := []byte(f.textOf(node))
	var tokens scanner.Scanner
	tokens.Init(token.NewFileSet().AddFile("", -1, len(text)), text, nil, 0)
	var code strings.Builder
	for {
		_, kind, literal := tokens.Scan()
		if kind == token.EOF {
			return code.String()
		}
		fmt.Fprintln(&code, kind, literal)
	}
}

// find returns the declaration of a name such as "delta" or "Server.poll".
func (f *file) find(name string) (ast.Decl, error) {
	for _, declaration := range f.syntax.Decls {
		if f.nameOf(declaration) == name {
			return declaration, nil
		}
	}
	return nil, fmt.Errorf("%s no longer has %s; bring tools/stencil/cuts.go into line with it", f.path, name)
}

// nameOf returns "" for a declaration of several names.
func (f *file) nameOf(declaration ast.Decl) string {
	switch d := declaration.(type) {
	case *ast.FuncDecl:
		if d.Recv == nil {
			return d.Name.Name
		}
		return strings.TrimPrefix(f.textOf(d.Recv.List[0].Type), "*") + "." + d.Name.Name
	case *ast.GenDecl:
		if !d.Lparen.IsValid() {
			return strings.Fields(f.textOf(d.Specs[0]))[0]
		}
	}
	return ""
}

// startOf returns where a declaration's comment begins.
func startOf(declaration ast.Decl) token.Pos {
	var comment *ast.CommentGroup
	switch d := declaration.(type) {
	case *ast.FuncDecl:
		comment = d.Doc
	case *ast.GenDecl:
		comment = d.Doc
	}
	if comment == nil {
		return declaration.Pos()
	}
	return comment.Pos()
}

func (f *file) remove(name string) error {
	declaration, err := f.find(name)
	if err != nil {
		return err
	}
	return f.setText(f.text[:f.offset(startOf(declaration))] + f.text[f.offset(declaration.End()):])
}

// removeLooseComments removes the comments that belong to no declaration.
func (f *file) removeLooseComments() error {
	// Going backwards, each removal leaves the places of the other comments as they were.
	text := f.text
	for _, comment := range slices.Backward(f.syntax.Comments) {
		belongs := func(d ast.Decl) bool { return startOf(d) <= comment.Pos() && comment.Pos() < d.End() }
		if comment.Pos() > f.syntax.Package && !slices.ContainsFunc(f.syntax.Decls, belongs) {
			text = text[:f.offset(comment.Pos())] + text[f.offset(comment.End()):]
		}
	}
	return f.setText(text)
}

// tidy returns Go source formatted, and without the imports that it does not use.
func tidy(path, text string) (string, error) {
	f, err := parse(path, text)
	if err != nil {
		return "", err
	}
	used := map[string]bool{"_": true}
	for node := range ast.Preorder(f.syntax) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			used[f.textOf(selector.X)] = true
		}
	}
	for _, spec := range slices.Backward(f.syntax.Imports) {
		if !used[importName(spec)] {
			lineStart := strings.LastIndex(text[:f.offset(spec.Pos())], "\n")
			text = text[:lineStart] + text[f.offset(spec.End()):]
		}
	}
	formatted, err := format.Source([]byte(strings.Replace(text, "import (\n)\n", "", 1)))
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return string(formatted), nil
}

// importName returns what the file calls an imported package.
func importName(spec *ast.ImportSpec) string {
	if spec.Name != nil {
		return spec.Name.Name
	}
	importPath := strings.Trim(spec.Path.Value, `"`)
	return path.Base(strings.TrimSuffix(importPath, "/v2"))
}
