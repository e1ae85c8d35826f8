// Package where matches JSON bodies against an expression in the Expr language.
//
// It differs from plain Expr as SQL would: a condition on a field that is
// missing is neither true nor false, and so is its negation.
package where

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
)

// Condition is a compiled expression. It is safe for concurrent use.
type Condition struct {
	test test
	hint string
}

// truth is a value of three-valued logic, as in SQL.
type truth int

// With the values in this order, "and" is min, "or" is max and "not" is negation.
const (
	no truth = iota - 1
	unknown
	yes
)

type test func(scope) truth

// scope holds the variables that a compiled expression can use.
type scope struct{ Body any }

// Compile parses a condition. It returns an error if source is not a boolean expression.
func Compile(source string) (*Condition, error) {
	c := &Condition{hint: hintFor(source)}
	tree, err := parser.Parse(quoteBigIntegers(source))
	if err == nil {
		c.test, err = compile(tree.Node)
	}
	if err != nil && c.hint != "" {
		err = fmt.Errorf("%w\n%s", err, c.hint)
	}
	return c, err
}

// Matches reports whether text is JSON of which the condition is true, and whether it is JSON at all.
func (c *Condition) Matches(text string) (matches, isJSON bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var document any
	if decoder.Decode(&document) != nil {
		return false, false
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return false, false
	}
	return c.test(scope{withNumbers(document)}) == yes, true
}

func compile(node ast.Node) (test, error) {
	switch n := node.(type) {
	case *ast.UnaryNode:
		if n.Operator == "not" || n.Operator == "!" {
			inner, err := compile(n.Node)
			return func(s scope) truth { return -inner(s) }, err
		}
	case *ast.BinaryNode:
		switch n.Operator {
		case "and", "&&":
			return compileBoth(n, func(a, b truth) truth { return min(a, b) })
		case "or", "||":
			return compileBoth(n, func(a, b truth) truth { return max(a, b) })
		case "+", "-", "*", "/", "%", "**", "^", "..":
			return nil, fmt.Errorf(`%s is a value and not a condition: compare it, as in total > 100 or id == "a-1"`, n)
		}
	}
	return compileLeaf(node)
}

func compileBoth(n *ast.BinaryNode, join func(a, b truth) truth) (test, error) {
	left, leftErr := compile(n.Left)
	right, rightErr := compile(n.Right)
	return func(s scope) truth { return join(left(s), right(s)) }, errors.Join(leftErr, rightErr)
}

func compileLeaf(node ast.Node) (test, error) {
	if odd := ast.Find(node, unsupported); odd != nil {
		return nil, fmt.Errorf("%s is not a field, a value or one of Expr's functions", odd)
	}
	program, err := expr.Compile(node.String(), expr.Env(scope{}), expr.AsBool(), expr.Patch(patcher{}),
		expr.Function(fieldFunction, field), expr.Function(rootFunction, root),
		expr.Function(compareFunction, compare, new(func(string, any, any) bool)), expr.Function(bigFunction, bigInteger))
	if err != nil {
		return nil, err
	}
	return func(s scope) truth {
		switch result, _ := expr.Run(program, s); result {
		case true:
			return yes
		case false:
			return no
		default: // a field is missing, or of another type
			return unknown
		}
	}, nil
}

func unsupported(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.CallNode:
		return n.Callee.String() != bigFunction
	case *ast.VariableDeclaratorNode:
		return true
	default:
		return false
	}
}

// The functions that the patcher calls.
const (
	rootFunction    = "$root"
	fieldFunction   = "$field"
	compareFunction = "$compare"
	bigFunction     = "$integer"
)

// patcher makes a missing field an error, and comparisons exact.
type patcher struct{}

func (patcher) Visit(node *ast.Node) {
	call := func(name string, arguments ...ast.Node) {
		ast.Patch(node, &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: arguments})
	}
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if n.Value != bigFunction {
			call(rootFunction, &ast.IdentifierNode{Value: "Body"}, &ast.StringNode{Value: n.Value})
		}
	case *ast.MemberNode:
		call(fieldFunction, n.Node, n.Property)
	case *ast.BinaryNode:
		if slices.Contains([]string{"==", "!=", "<", "<=", ">", ">="}, n.Operator) {
			call(compareFunction, &ast.StringNode{Value: n.Operator}, n.Left, n.Right)
		}
	}
}

var errMissing = errors.New("no such field")

// root returns a top-level field. The name "body" means the whole document, unless it
// has a field with that name.
func root(arguments ...any) (any, error) {
	value, err := field(arguments...)
	if err != nil && arguments[1] == "body" {
		return arguments[0], nil
	}
	return value, err
}

func field(arguments ...any) (any, error) {
	switch parent := arguments[0].(type) {
	case map[string]any:
		name, isName := arguments[1].(string)
		if value, ok := parent[name]; ok && isName {
			return value, nil
		}
	case []any:
		if i, ok := arguments[1].(int); ok && -len(parent) <= i && i < len(parent) {
			return parent[(i+len(parent))%len(parent)], nil
		}
	}
	return nil, errMissing
}
