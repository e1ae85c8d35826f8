// Package where matches JSON bodies against an expression in the Expr language.
//
// Unlike plain Expr, it treats a missing field as SQL treats NULL: a condition on the field is neither true nor false,
// and the same goes for the condition's negation.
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
type scope struct{ Documents []any }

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

// Matches reports whether the condition is true of a JSON body, and whether the body is JSON at all.
// The wrappers are the JSON documents that the body came in, outermost first. A field that the body lacks is looked up
// in them. If the body and a wrapper both have a field, such as id, either value may satisfy a comparison. A negation,
// such as !=, must then hold of both.
func (c *Condition) Matches(body string, wrappers ...string) (matches, isJSON bool) {
	var documents []any
	for _, text := range append(slices.Clip(wrappers), body) {
		var document any
		if document, isJSON = parse(text); isJSON {
			documents = append(documents, document)
		}
	}
	return c.test(scope{documents}) == yes, isJSON
}

func parse(text string) (document any, isJSON bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&document) != nil {
		return nil, false
	}
	_, err := decoder.Token()
	return withNumbers(document), errors.Is(err, io.EOF)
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
		case "!=":
			return compile(&ast.UnaryNode{Operator: "not", Node: &ast.BinaryNode{Operator: "==", Left: n.Left, Right: n.Right}})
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
		expr.Function(compareFunction, compare, new(func(string, any, any) bool)), expr.Function(bigFunction, bigInteger), expr.Function(negateFunction, negate))
	if err != nil {
		return nil, err
	}
	return func(s scope) truth {
		answer := unknown // stays so if a field is missing, or of another type
		for i := range s.Documents {
			// Each document has a turn at being the first in which fields are looked up.
			switch result, _ := expr.Run(program, scope{slices.Concat(s.Documents[i:], s.Documents[:i])}); result {
			case true:
				return yes
			case false:
				answer = no
			}
		}
		return answer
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

// The functions to which the patcher inserts calls.
const (
	rootFunction    = "$root"
	fieldFunction   = "$field"
	compareFunction = "$compare"
	bigFunction     = "$integer"
	negateFunction  = "$negate"
)

// patcher rewrites an expression so that a missing field is an error and numbers are compared exactly.
type patcher struct{}

func (patcher) Visit(node *ast.Node) {
	call := func(name string, arguments ...ast.Node) {
		ast.Patch(node, &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: arguments})
	}
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if n.Value != bigFunction {
			call(rootFunction, &ast.IdentifierNode{Value: "Documents"}, &ast.StringNode{Value: n.Value})
		}
	case *ast.UnaryNode: // Expr cannot negate a big integer
		if big, ok := n.Node.(*ast.CallNode); ok && n.Operator == "-" && big.Callee.String() == bigFunction {
			call(negateFunction, big)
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

// root takes the documents and a name, and returns that top-level field of the first document that has it. The name
// "body" means the whole document, unless the document has a field called body.
func root(arguments ...any) (any, error) {
	for _, document := range arguments[0].([]any) {
		if value, err := field(document, arguments[1]); err == nil {
			return value, nil
		} else if arguments[1] == "body" {
			return document, nil
		}
	}
	return nil, errMissing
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
