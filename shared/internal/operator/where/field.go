package where

import (
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"github.com/siding-dlq/siding/shared/message"
)

// Path is the names and indexes that lead to a field of a JSON body.
type Path []any

// ParsePath parses a path in the syntax of a condition, such as items[0].sku or body["a.b"]. A path with no brackets is
// simply split at its dots, so that a name such as detail-type needs no quotes.
func ParsePath(text string) (path Path, _ error) {
	notPath := fmt.Errorf("%q is not a field such as customer.id or items[0].sku", text)
	if !strings.Contains(text, "[") {
		for name := range strings.SplitSeq(text, ".") {
			if path = append(path, name); name == "" || strings.ContainsAny(name, `=<>"`) {
				return nil, notPath
			}
		}
		return path, nil
	}
	tree, err := parser.Parse(text)
	if err != nil {
		return nil, notPath
	}
	for node := tree.Node; ; {
		if first, ok := node.(*ast.IdentifierNode); ok {
			return slices.Insert(path, 0, any(first.Value)), nil
		}
		member, ok := node.(*ast.MemberNode)
		if !ok {
			return nil, notPath
		}
		switch step := member.Property.(type) {
		case *ast.StringNode:
			path = slices.Insert(path, 0, any(step.Value))
		case *ast.IntegerNode:
			path = slices.Insert(path, 0, any(step.Value))
		default:
			return nil, notPath
		}
		node = member.Node
	}
}

// Body is a parsed JSON body, followed by the wrappers that it came in, innermost first.
type Body []any

// ParseBody takes the same arguments as Condition.Matches. It leaves out what is not JSON.
func ParseBody(body string, wrappers ...string) (b Body) {
	for _, text := range slices.Backward(append(slices.Clip(wrappers), body)) {
		if document, isJSON := parse(text); isJSON {
			b = append(b, document)
		}
	}
	return b
}

// Get returns a field's value as JSON, or "" if there is no such field.
func (b Body) Get(path Path) string {
	for i := range b {
		value, err := root([]any(b[i:]), path[0])
		for _, step := range path[1:] {
			if err == nil {
				value, err = field(value, step)
			}
		}
		if err == nil {
			return jsonOf(value)
		}
	}
	return ""
}

func jsonOf(value any) string {
	if n, ok := value.(int); ok {
		return strconv.Itoa(n)
	}
	text, _ := message.Marshal(value) // fails only for a number that overflowed, which then counts as missing
	return string(text)
}

// Scalars yields the path and the JSON of each string, number, boolean and null, in a fixed order.
// It visits only the first element of an array, and only the top-level scalars of a wrapper. Each pair can be passed to
// Equals.
func (b Body) Scalars() iter.Seq2[string, string] {
	return func(yield func(path, value string) bool) {
		taken := map[string]bool{}
		for i, document := range b {
			fields, isObject := document.(map[string]any)
			_, hasBody := fields["body"] // if the document has such a field, the name "body" refers to it and not to the whole document
			if !isObject && i == 0 && !walk("body", document, yield) {
				return
			}
			for _, name := range slices.Sorted(maps.Keys(fields)) {
				path := name
				if !isName(name) {
					path = member("body", name)
				}
				reachable := !taken[name] && (isName(name) || (i == 0 && !hasBody))
				if taken[name] = true; reachable && (i == 0 || isScalar(fields[name])) && !walk(path, fields[name], yield) {
					return
				}
			}
		}
	}
}

// maxPathBytes keeps a deeply nested body from taking quadratic time.
const maxPathBytes = 200

func walk(path string, value any, yield func(path, value string) bool) bool {
	if len(path) > maxPathBytes {
		return true
	}
	switch v := value.(type) {
	case map[string]any:
		return !slices.ContainsFunc(slices.Sorted(maps.Keys(v)), func(name string) bool { return !walk(member(path, name), v[name], yield) })
	case []any:
		return len(v) == 0 || walk(path+"[0]", v[0], yield)
	default:
		text := jsonOf(v)
		return text == "" || yield(path, text)
	}
}

func isScalar(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return false
	default:
		return true
	}
}

var (
	identifier = regexp.MustCompile(`^[\pL_][\pL\p{Nd}_]*$`)
	keywords   = strings.Fields("and or not in matches contains startsWith endsWith let if else true false nil")
)

func isName(text string) bool {
	return identifier.MatchString(text) && !slices.Contains(keywords, text)
}

func member(path, name string) string {
	if isName(name) {
		return path + "." + name
	}
	return path + "[" + jsonOf(name) + "]"
}

// Equals returns a condition that is true if the field at path equals value. The value must be a JSON scalar.
func Equals(path, value string) string {
	if value == "null" {
		value = "nil"
	}
	return path + " == " + value
}
