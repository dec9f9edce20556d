package main

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
)

// swaps gives each operator's mutants.
var swaps = map[string][]string{
	"+": {"-"}, "-": {"+"}, "*": {"/"}, "/": {"*"}, "%": {"*"},
	"<": {"<=", ">="}, "<=": {"<", ">"}, ">": {">=", "<="}, ">=": {">", "<"}, "==": {"!="}, "!=": {"=="},
	"&&": {"||"}, "||": {"&&"}, "!": {""},
	"&": {"|"}, "|": {"&"}, "^": {"&"}, "&^": {"&"}, "<<": {">>"}, ">>": {"<<"},
	"+=": {"-="}, "-=": {"+="}, "|=": {"&="}, "&=": {"|="}, "&^=": {"&="}, "++": {"--"}, "--": {"++"},
	"break": {"continue"}, "continue": {"break"},
}

// A mutant replaces some bytes of a function's body.
type mutant struct {
	id       int    // from 1
	name     string // where it is, and what it does
	from, to int    // offsets in the file
	text     string
	broken   bool // it does not compile
}

// A function is the offsets of a body, inside its braces, and its mutants.
type function struct {
	from, to int
	void     bool
	mutants  []*mutant
}

// A file is a source file with its functions.
type file struct {
	path      string
	src       []byte
	functions []function
}

// parse finds the mutants of a file, and numbers them on from *last.
func parse(path string, src []byte, last *int) (*file, error) {
	set := token.NewFileSet()
	tree, err := parser.ParseFile(set, path, src, 0)
	if err != nil {
		return nil, err
	}
	f := &file{path: path, src: src}
	offset := func(p token.Pos) int { return set.Position(p).Offset }
	for _, decl := range tree.Decls {
		d, ok := decl.(*ast.FuncDecl)
		if !ok || d.Body == nil {
			continue
		}
		fn := function{from: offset(d.Body.Lbrace) + 1, to: offset(d.Body.Rbrace), void: d.Type.Results == nil}
		mutations(d.Body, func(from, to token.Pos, text string) {
			*last++
			m, at := &mutant{id: *last, from: offset(from), to: offset(to), text: text}, set.Position(from)
			old, _, _ := strings.Cut(string(src[m.from:m.to]), "\n")
			line := bytes.TrimSpace(bytes.Split(src, []byte("\n"))[at.Line-1])
			if m.name = fmt.Sprintf("%v: %s for %s in: %s", at, text, old, line); text == "" {
				m.name = fmt.Sprintf("%v: without %s", at, old)
			}
			fn.mutants = append(fn.mutants, m)
		})
		f.functions = append(f.functions, fn)
	}
	return f, nil
}

// mutations swaps each operator, and deletes each assignment, call, ++ and --.
func mutations(body ast.Node, yield func(from, to token.Pos, text string)) {
	swap := func(at token.Pos, op token.Token) {
		for _, text := range swaps[op.String()] {
			yield(at, at+token.Pos(len(op.String())), text)
		}
	}
	ast.Inspect(body, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.IfStmt:
			return !onlyPrefetches(n)
		case *ast.BinaryExpr:
			swap(n.OpPos, n.Op)
		case *ast.UnaryExpr:
			if n.Op == token.NOT || n.Op == token.SUB {
				swap(n.OpPos, n.Op)
			}
		case *ast.BranchStmt:
			swap(n.TokPos, n.Tok)
		case *ast.IncDecStmt:
			swap(n.TokPos, n.Tok)
			yield(n.Pos(), n.End(), "")
		case *ast.AssignStmt:
			if swap(n.TokPos, n.Tok); n.Tok != token.DEFINE {
				yield(n.Pos(), n.End(), "")
			}
		case *ast.ExprStmt:
			if call, ok := n.X.(*ast.CallExpr); !ok || !isSelfCheck(call) {
				yield(n.Pos(), n.End(), "")
			}
		}
		return true
	})
}

// onlyPrefetches reports whether all that the statement decides is a call of a method in warm.go.
func onlyPrefetches(s *ast.IfStmt) bool {
	if s.Else != nil || len(s.Body.List) != 1 {
		return false
	}
	statement, ok := s.Body.List[0].(*ast.ExprStmt)
	return ok && strings.HasPrefix(types.ExprString(statement.X), "m.warm")
}

func isSelfCheck(call *ast.CallExpr) bool {
	method, ok := call.Fun.(*ast.SelectorExpr)
	return ok && method.Sel.Name == "check"
}

// render returns the file with each function led by a switch among its mutated
// bodies. The compiler reports an error in one of those as in the file "mutant-ID".
func (f *file) render() []byte {
	var b []byte
	done := 0
	for _, fn := range f.functions {
		b = fmt.Appendf(b, "%s\nswitch liveMutant {\n", f.src[done:fn.from])
		for _, m := range fn.mutants {
			if m.broken {
				continue
			}
			b = fmt.Appendf(b, "case %d:\n//line mutant-%[1]d:1\n%s%s %s\n", m.id, f.src[fn.from:m.from], m.text, f.src[m.to:fn.to])
			if fn.void {
				b = append(b, "return\n"...)
			}
		}
		b = append(b, "//line original:1\n}\n"...)
		done = fn.from
	}
	return append(b, f.src[done:]...)
}

// selector is the file that gives a package its liveMutant.
const selector = `package %s

import (
	"os"
	"strconv"
)

var liveMutant, _ = strconv.Atoi(os.Getenv("MUTANT"))
`
