// This file rewrites a script's syntax tree before it is compiled. Whatever writes
// to a table or allocates becomes a call of a function in operators.go:
//
//	a .. b .. c        (concat)(a, b, c)
//	t[k] = v           (set)(t, k, v)
//	{a, k = v, f()}    (table)("ik", {a, "k", v}, f())
//	function() end     (closure)(function() end)
//
// The parentheses are part of the names, so no script can use or hide them.

package script

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/yuin/gopher-lua/ast"
)

const (
	// maxSyntaxDepth bounds the recursion of the compiler. Lua has the same limit.
	maxSyntaxDepth = 200
	// maxConstructorValues is below the size at which gopher-lua compiles a list wrongly.
	maxConstructorValues = 25_000
)

// A rewriter changes a tree in place. It panics to refuse a script.
type rewriter struct {
	depth     int
	constants map[string]bool
}

// constant counts a string, a number or a name.
func (r *rewriter) constant(node ast.PositionHolder, text string) {
	r.constants[text] = true
	if len(r.constants) > MaxConstants {
		refuse(node, fmt.Sprintf("script has more than %d different constants and names", MaxConstants))
	}
}

func refuse(node ast.PositionHolder, message string) {
	panic(fmt.Sprintf("%d: %s", node.Line(), message))
}

func (r *rewriter) enter(node ast.PositionHolder) {
	r.depth++
	if r.depth > maxSyntaxDepth {
		refuse(node, "chunk has too many syntax levels")
	}
}

func (r *rewriter) leave() { r.depth-- }

func (r *rewriter) block(statements []ast.Stmt) []ast.Stmt {
	var result []ast.Stmt
	for _, statement := range statements {
		result = append(result, r.statement(statement)...)
	}
	return result
}

func (r *rewriter) statement(statement ast.Stmt) []ast.Stmt {
	r.enter(statement)
	defer r.leave()
	switch s := statement.(type) {
	case *ast.AssignStmt:
		statement = r.assignment(s)
	case *ast.FuncDefStmt:
		statement = r.assignment(definitionAsAssignment(s))
	case *ast.LocalAssignStmt:
		// "local function f" can call itself only if it keeps its exact shape. The
		// parser tells it from "local f = function" only by recording its last line.
		if len(s.Exprs) == 1 && s.LastLine() != 0 {
			if function, ok := s.Exprs[0].(*ast.FunctionExpr); ok {
				function.Stmts = r.block(function.Stmts)
				return []ast.Stmt{s, callStatement(s, closureName, variable(s, s.Names[0]))}
			}
		}
		r.expressions(s.Exprs)
	case *ast.FuncCallStmt:
		s.Expr = r.expression(s.Expr)
	case *ast.DoBlockStmt:
		s.Stmts = r.block(s.Stmts)
	case *ast.WhileStmt:
		s.Condition, s.Stmts = r.expression(s.Condition), r.block(s.Stmts)
	case *ast.RepeatStmt:
		s.Condition, s.Stmts = r.expression(s.Condition), r.block(s.Stmts)
	case *ast.IfStmt:
		s.Condition, s.Then, s.Else = r.expression(s.Condition), r.block(s.Then), r.block(s.Else)
	case *ast.NumberForStmt:
		s.Init, s.Limit, s.Step = r.loopBound(s.Init), r.loopBound(s.Limit), r.loopBound(s.Step)
		s.Stmts = r.block(s.Stmts)
	case *ast.GenericForStmt:
		r.expressions(s.Exprs)
		s.Stmts = r.block(s.Stmts)
	case *ast.ReturnStmt:
		r.expressions(s.Exprs)
	case *ast.BreakStmt:
	default:
		refuse(s, "Lua 5.1 has no goto and no labels")
	}
	return []ast.Stmt{statement}
}

// definitionAsAssignment turns "function t:f() end" into "t.f = function(self) end".
func definitionAsAssignment(s *ast.FuncDefStmt) *ast.AssignStmt {
	target := s.Name.Func
	if target == nil {
		target = at(s, &ast.AttrGetExpr{Object: s.Name.Receiver, Key: at(s, &ast.StringExpr{Value: s.Name.Method})})
		s.Func.ParList.Names = slices.Insert(s.Func.ParList.Names, 0, "self")
	}
	return at(s, &ast.AssignStmt{Lhs: []ast.Expr{target}, Rhs: []ast.Expr{s.Func}})
}

func (r *rewriter) assignment(s *ast.AssignStmt) ast.Stmt {
	r.expressions(s.Lhs)
	r.expressions(s.Rhs)
	if field, ok := s.Lhs[0].(*ast.AttrGetExpr); ok && len(s.Lhs) == 1 && len(s.Rhs) == 1 {
		return assign(s, field, s.Rhs[0])
	}
	// In "a, t[a] = x, y", everything is evaluated before anything is assigned, so
	// the tables, keys and values go into hidden local variables first. We do the
	// same for a single variable, because gopher-lua compiles "x = f(x)" wrongly when
	// x is a function's last parameter.
	locals := at(s, &ast.LocalAssignStmt{})
	newLocal := func() ast.Expr {
		name := fmt.Sprintf("(%d)", len(locals.Names))
		locals.Names = append(locals.Names, name)
		return variable(s, name)
	}
	for _, target := range s.Lhs {
		if field, ok := target.(*ast.AttrGetExpr); ok {
			locals.Exprs = append(locals.Exprs, field.Object, field.Key)
			field.Object, field.Key = newLocal(), newLocal()
		}
	}
	locals.Exprs = append(locals.Exprs, s.Rhs...)
	var block []ast.Stmt
	for _, target := range s.Lhs {
		block = append(block, assign(s, target, newLocal()))
	}
	// Lua assigns from right to left.
	block = append(block, locals)
	slices.Reverse(block)
	return at(s, &ast.DoBlockStmt{Stmts: block})
}

func assign(where ast.Stmt, target, value ast.Expr) ast.Stmt {
	if field, ok := target.(*ast.AttrGetExpr); ok {
		return callStatement(where, setName, field.Object, field.Key, value)
	}
	return at(where, &ast.AssignStmt{Lhs: []ast.Expr{target}, Rhs: []ast.Expr{value}})
}

// loopBound lets "for i = 1, ARGV[1]" work. gopher-lua does not convert strings there.
func (r *rewriter) loopBound(e ast.Expr) ast.Expr {
	if e == nil {
		return nil
	}
	return call(e, boundName, r.expression(e))
}

func (r *rewriter) expressions(list []ast.Expr) {
	for i, e := range list {
		list[i] = r.expression(e)
	}
}

func (r *rewriter) expression(expression ast.Expr) ast.Expr {
	if expression == nil {
		return nil
	}
	r.enter(expression)
	defer r.leave()
	switch e := expression.(type) {
	case *ast.NumberExpr:
		r.constant(e, e.Value)
		return numberLiteral(e)
	case *ast.StringExpr:
		r.constant(e, e.Value)
	case *ast.IdentExpr:
		r.constant(e, e.Value)
	case *ast.AttrGetExpr:
		e.Object, e.Key = r.expression(e.Object), r.expression(e.Key)
	case *ast.TableExpr:
		return r.constructor(e)
	case *ast.FuncCallExpr:
		r.constant(e, e.Method)
		e.Func, e.Receiver = r.expression(e.Func), r.expression(e.Receiver)
		r.expressions(e.Args)
	case *ast.LogicalOpExpr:
		e.Lhs, e.Rhs = r.expression(e.Lhs), r.expression(e.Rhs)
	case *ast.RelationalOpExpr:
		e.Lhs, e.Rhs = r.expression(e.Lhs), r.expression(e.Rhs)
	case *ast.ArithmeticOpExpr:
		e.Lhs, e.Rhs = r.expression(e.Lhs), r.expression(e.Rhs)
		if e.Operator == "%" {
			return call(e, moduloName, e.Lhs, e.Rhs)
		}
	case *ast.StringConcatOpExpr:
		return r.concatenation(e)
	case *ast.UnaryMinusOpExpr:
		e.Expr = r.expression(e.Expr)
	case *ast.UnaryNotOpExpr:
		e.Expr = r.expression(e.Expr)
	case *ast.UnaryLenOpExpr:
		e.Expr = r.expression(e.Expr)
	case *ast.FunctionExpr:
		e.Stmts = r.block(e.Stmts)
		return call(e, closureName, e)
	}
	return expression
}

// numberLiteral respells a number, since gopher-lua reads 010 as 8 and 1e999 as NaN.
func numberLiteral(e *ast.NumberExpr) ast.Expr {
	n, ok := parseNumber(e.Value)
	if !ok {
		refuse(e, "malformed number near '"+e.Value+"'")
	}
	e.Value = strconv.FormatFloat(n, 'f', -1, 64)
	if n > math.MaxInt64 {
		e.Value = strconv.FormatFloat(n, 'e', -1, 64)
	}
	return e
}

// concatenation makes one call of a whole chain, so that only one string is allocated.
func (r *rewriter) concatenation(e *ast.StringConcatOpExpr) ast.Expr {
	parts := []ast.Expr{e.Lhs, e.Rhs}
	for {
		last := len(parts) - 1
		rest, ok := parts[last].(*ast.StringConcatOpExpr)
		if !ok {
			break
		}
		parts = append(parts[:last], rest.Lhs, rest.Rhs)
	}
	r.expressions(parts)
	return call(e, concatName, parts...)
}

// constructor lists a table's keys and values, with a layout that tells them apart.
// A last item stays outside the list, because it may be a call with many results.
func (r *rewriter) constructor(e *ast.TableExpr) ast.Expr {
	var layout []byte
	var tail []ast.Expr
	list := at(e, &ast.TableExpr{})
	add := func(value ast.Expr) {
		list.Fields = append(list.Fields, &ast.Field{Value: single(r.expression(value))})
	}
	for i, field := range e.Fields {
		switch {
		case field.Key != nil:
			layout = append(layout, keyedField)
			add(field.Key)
			add(field.Value)
		case i == len(e.Fields)-1:
			tail = append(tail, r.expression(field.Value))
		default:
			layout = append(layout, itemField)
			add(field.Value)
		}
	}
	if len(list.Fields) > maxConstructorValues {
		refuse(e, "table constructor is too long")
	}
	result := call(e, tableName, at(e, &ast.StringExpr{Value: string(layout)}), list)
	result.Args = append(result.Args, tail...)
	return result
}

// single keeps only the first value of e, as parentheses do.
func single(e ast.Expr) ast.Expr {
	switch e := e.(type) {
	case *ast.FuncCallExpr:
		e.AdjustRet = true
	case *ast.Comma3Expr:
		e.AdjustRet = true
	}
	return e
}

func call(where ast.PositionHolder, name string, args ...ast.Expr) *ast.FuncCallExpr {
	single(args[len(args)-1])
	return at(where, &ast.FuncCallExpr{Func: variable(where, name), Args: args, AdjustRet: true})
}

func callStatement(where ast.PositionHolder, name string, args ...ast.Expr) ast.Stmt {
	return at(where, &ast.FuncCallStmt{Expr: call(where, name, args...)})
}

func variable(where ast.PositionHolder, name string) ast.Expr {
	return at(where, &ast.IdentExpr{Value: name})
}

// at gives a new node the line of an old one, for the sake of error messages.
func at[Node ast.PositionHolder](where ast.PositionHolder, node Node) Node {
	node.SetLine(where.Line())
	node.SetLastLine(where.LastLine())
	return node
}
