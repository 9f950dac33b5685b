package main

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A file is Go source. It is edited as text, at the places that its syntax tree
// gives, so that everything else keeps its comments and its layout.
type file struct {
	path   string // relative to the module's root
	text   string
	syntax *ast.File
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

func (f *file) splice(from, to int, text string) error {
	return f.setText(f.text[:from] + text + f.text[to:])
}

// extent returns where node lies, with the comments above it and beside it.
func (f *file) extent(node ast.Node) (from, to int) {
	from, to = f.offset(node.Pos()), f.offset(node.End())
	for _, comment := range f.syntax.Comments {
		start, end := f.offset(comment.Pos()), f.offset(comment.End())
		switch {
		case end <= from && f.startsLine(start) && strings.Trim(f.text[end:from], "\t ") == "\n":
			from = start
		case start >= to && strings.Trim(f.text[to:start], "\t ") == "":
			to = end
		}
	}
	return from, to
}

func (f *file) startsLine(offset int) bool {
	return strings.HasSuffix(strings.TrimRight(f.text[:offset], "\t "), "\n")
}

// remove takes out a declaration, a statement or an element of a list.
func (f *file) remove(node ast.Node) error {
	from, to := f.extent(node)
	if strings.HasSuffix(f.text[:from], ", ") {
		from -= len(", ")
	} else if strings.HasPrefix(f.text[to:], ",") {
		to++
	}
	if f.startsLine(from) && strings.HasPrefix(f.text[to:], "\n") {
		to++
	}
	return f.splice(from, to, "")
}

// declarations returns what the file declares, by names such as "Start",
// "Server", and "Server.poll" for a method or a field.
func (f *file) declarations() map[string]ast.Node {
	found := map[string]ast.Node{}
	for _, declaration := range f.syntax.Decls {
		switch d := declaration.(type) {
		case *ast.FuncDecl:
			found[f.receiver(d)+d.Name.Name] = d
		case *ast.GenDecl:
			for _, spec := range d.Specs {
				var whole ast.Node = d
				if d.Lparen.IsValid() {
					whole = spec
				}
				switch s := spec.(type) {
				case *ast.ValueSpec:
					found[s.Names[0].Name] = whole
				case *ast.TypeSpec:
					found[s.Name.Name] = whole
					for _, field := range fieldsOf(s.Type) {
						if len(field.Names) == 1 {
							found[s.Name.Name+"."+field.Names[0].Name] = field
						} else if embedded, ok := field.Type.(*ast.Ident); ok && len(field.Names) == 0 {
							found[s.Name.Name+"."+embedded.Name] = field
						}
					}
				}
			}
		}
	}
	return found
}

func (f *file) receiver(function *ast.FuncDecl) string {
	if function.Recv == nil {
		return ""
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(f.textOf(function.Recv.List[0].Type), "*"), "[")
	return name + "."
}

func fieldsOf(typ ast.Expr) []*ast.Field {
	switch t := typ.(type) {
	case *ast.StructType:
		return t.Fields.List
	case *ast.InterfaceType:
		return t.Methods.List
	}
	return nil
}

// mention returns the first expression that reads as text, after the nodes around it.
func (f *file) mention(text string) (nodes []ast.Node) {
	ast.PreorderStack(f.syntax, nil, func(node ast.Node, around []ast.Node) bool {
		if _, ok := node.(ast.Expr); ok && nodes == nil && f.textOf(node) == text {
			nodes = append(slices.Clone(around), node)
		}
		return nodes == nil
	})
	return nodes
}

// cut removes the smallest statement, case or element of a literal around a
// mention. Of an if that goes, the else stays. A function literal that would be
// left empty goes too, with what is around it.
func (f *file) cut(nodes []ast.Node) error {
	for i := len(nodes) - 1; i > 0; i-- {
		node := nodes[i]
		switch parent := nodes[i-1].(type) {
		case *ast.CompositeLit:
			// A literal with no type is a row of a table, and goes as a whole.
			if parent.Type != nil && node != parent.Type {
				return f.remove(node)
			}
		case *ast.CaseClause:
			if node.Pos() > parent.Colon || len(parent.List) > 1 {
				return f.remove(node)
			}
		case *ast.BlockStmt:
			if branch, ok := node.(*ast.IfStmt); ok && branch.Else != nil {
				return f.splice(f.offset(node.Pos()), f.offset(node.End()), strings.TrimSpace(f.unbraced(branch.Else)))
			}
			if _, literal := nodes[i-2].(*ast.FuncLit); !literal || len(parent.List) > 1 {
				return f.remove(node)
			}
		}
	}
	return fmt.Errorf("%s mentions %s outside any statement", f.path, f.textOf(nodes[len(nodes)-1]))
}

func (f *file) unbraced(statement ast.Stmt) string {
	text := f.textOf(statement)
	if _, ok := statement.(*ast.BlockStmt); ok {
		return text[1 : len(text)-1]
	}
	return text
}

func importPath(spec *ast.ImportSpec) string {
	unquoted, _ := strconv.Unquote(spec.Path.Value) // It has been parsed.
	return unquoted
}

// tidy drops the imports that are no longer used, and formats the file.
func (f *file) tidy() error {
	used := map[string]bool{"_": true}
	for node := range ast.Preorder(f.syntax) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			used[f.textOf(selector.X)] = true
		}
	}
	for i := len(f.syntax.Imports) - 1; i >= 0; i-- {
		spec := f.syntax.Imports[i]
		name := path.Base(strings.TrimSuffix(importPath(spec), "/v2"))
		if spec.Name != nil {
			name = spec.Name.Name
		}
		if !used[name] {
			if err := f.removeImport(spec); err != nil {
				return err
			}
		}
	}
	formatted, err := format.Source([]byte(f.text))
	if err != nil {
		return err
	}
	return f.setText(string(bytes.TrimSpace(formatted)) + "\n")
}

func (f *file) removeImport(spec *ast.ImportSpec) error {
	for _, declaration := range f.syntax.Decls {
		if d, ok := declaration.(*ast.GenDecl); ok && len(d.Specs) == 1 && d.Specs[0] == spec {
			return f.remove(d)
		}
	}
	return f.remove(spec)
}

// addImport puts a package of this module last among the file's imports.
func (f *file) addImport(dir string) error {
	line := strconv.Quote(module + dir)
	if strings.Contains(f.text, line) {
		return nil
	}
	if first, ok := f.syntax.Decls[0].(*ast.GenDecl); ok && first.Tok == token.IMPORT && first.Rparen.IsValid() {
		if last := f.syntax.Imports[len(first.Specs)-1]; !strings.HasPrefix(importPath(last), module) {
			line = "\n" + line
		}
		return f.splice(f.offset(first.Rparen), f.offset(first.Rparen), line+"\n")
	}
	end := f.offset(f.syntax.Name.End())
	return f.splice(end, end, "\n\nimport "+line)
}

// A pkg is the Go files of one directory.
type pkg struct {
	dir   string
	files []*file
}

func readPackage(root, dir string, wanted func(name string) bool) (*pkg, error) {
	entries, err := os.ReadDir(filepath.Join(root, dir))
	if err != nil {
		return nil, err
	}
	p := &pkg{dir: dir}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".go") || !wanted(entry.Name()) {
			continue
		}
		f := &file{path: path.Join(dir, entry.Name())}
		text, err := os.ReadFile(filepath.Join(root, f.path))
		if err != nil {
			return nil, err
		}
		if err := f.setText(string(text)); err != nil {
			return nil, err
		}
		p.files = append(p.files, f)
	}
	return p, nil
}

func (p *pkg) find(name string) (*file, ast.Node, error) {
	for _, f := range p.files {
		if node, ok := f.declarations()[name]; ok {
			return f, node, nil
		}
	}
	return nil, nil, p.gone(name)
}

func (p *pkg) gone(what string) error {
	return fmt.Errorf("%s no longer has %s; bring tools/stencil into line with it", p.dir, what)
}

func (p *pkg) file(name string) (*file, error) {
	for _, f := range p.files {
		if path.Base(f.path) == name {
			return f, nil
		}
	}
	return nil, p.gone(name)
}

// leaveOut removes files.
func (p *pkg) leaveOut(names []string) error {
	for _, name := range names {
		f, err := p.file(name)
		if err != nil {
			return err
		}
		p.files = slices.DeleteFunc(p.files, func(other *file) bool { return other == f })
	}
	return nil
}

// relocate moves a function or a type to the end of another file.
func (p *pkg) relocate(r relocation) error {
	source, node, err := p.find(r.name)
	if err != nil {
		return err
	}
	target, err := p.file(r.to)
	if err != nil {
		return err
	}
	from, _ := source.extent(node)
	head := source.text[from:source.offset(node.Pos())]
	if _, grouped := node.(*ast.TypeSpec); grouped {
		head += "type "
	}
	if err := target.setText(target.text + "\n" + head + source.textOf(node) + "\n"); err != nil {
		return err
	}
	return source.remove(node)
}

// drop removes declarations.
func (p *pkg) drop(names []string) error {
	for _, name := range names {
		f, node, err := p.find(name)
		if err != nil {
			return err
		}
		if err := f.remove(node); err != nil {
			return err
		}
	}
	return nil
}

// cut removes whatever mentions an expression.
func (p *pkg) cut(expression string) error {
	missing := p.gone(expression)
	for _, f := range p.files {
		for nodes := f.mention(expression); nodes != nil; nodes = f.mention(expression) {
			if err := f.cut(nodes); err != nil {
				return err
			}
			missing = nil
		}
	}
	return missing
}

// locate returns the extent of a file or a declaration.
func (p *pkg) locate(name string) (f *file, from, to int, err error) {
	if f, err := p.file(name); err == nil {
		return f, 0, len(f.text), nil
	}
	f, node, err := p.find(name)
	if err == nil {
		from, to = f.extent(node)
	}
	return f, from, to, err
}

func (p *pkg) reword(r rewording) error {
	f, from, to, err := p.locate(r.in)
	if err != nil {
		return err
	}
	if r.old != "" {
		at := strings.Index(f.text[from:to], r.old)
		if at < 0 {
			return p.gone(fmt.Sprintf("%q in %s", r.old, r.in))
		}
		from, to = from+at, from+at+len(r.old)
	}
	return f.splice(from, to, r.new)
}
