package avro

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"

	twmb "github.com/twmb/avro"
)

// node is one type in a schema. Unlike the library's SchemaNode, each use of a named type points to its definition, so a
// recursive schema has cycles.
type node struct {
	kind string
	// name is the full name of a record, enum or fixed, and aliases are its other names.
	name    string
	aliases []string
	// logical is the logical type. It is empty if there is none, or if Avro does not define it.
	logical string
	scale   int
	fields  []field
	// size is the length of an Avro fixed type. The empty field is true if a value is encoded in zero bytes.
	size  int
	empty bool
	// symbols lists an enum's symbols. hasDefault is true if the enum has a default, which replaces any unknown symbol.
	symbols    []string
	hasDefault bool
	// unreadable has an entry for each of a writer's branches or symbols. The entry is true if the reader lacks it.
	unreadable []bool
	// inner holds a union's branches, or the type of an array's items or a map's values.
	inner []*node
	// alone returns the schema of this type by itself.
	alone func() (*twmb.Schema, error)
}

type field struct {
	// names holds the field's name, and then its aliases.
	names []string
	*node
	// The read field is true if the reader also has this writer's field. The blanked field is true if rewrite replaces its value.
	read, blanked bool
}

var (
	primitives   = strings.Fields("null boolean int long float double bytes string")
	logicalTypes = strings.Fields(`decimal big-decimal uuid duration date time-millis time-micros
		timestamp-millis timestamp-micros timestamp-nanos local-timestamp-millis local-timestamp-micros local-timestamp-nanos`)
)

// definitions holds named types by their full names.
type definitions map[string]*node

// link converts a valid schema to a node, and adds its named types to d. It resolves short names in namespace.
func (d definitions) link(s *twmb.SchemaNode, namespace string) *node {
	n := &node{kind: s.Type, aliases: s.Aliases, scale: s.Scale, alone: sync.OnceValues(func() (*twmb.Schema, error) { return s.Schema() })}
	if slices.Contains(logicalTypes, s.LogicalType) {
		n.logical = s.LogicalType
	} else if scale, ok := strings.CutPrefix(s.LogicalType, writersDecimal); ok && (s.Type == "bytes" || s.Type == "fixed") {
		n.logical = "decimal"
		n.scale, _ = strconv.Atoi(scale) // the lenient function wrote this number
	}
	n.size, n.symbols, n.hasDefault = s.Size, s.Symbols, s.HasEnumDefault
	n.unreadable = make([]bool, len(s.Branches)+len(s.Symbols))
	switch s.Type {
	case "record", "error", "enum", "fixed":
		n.name = fullName(s.Namespace, s.Name)
		if early := d[n.name]; early != nil && early.kind == "" {
			*early, n = *n, early
		}
		d[n.name] = n
		if s.Type == "error" {
			n.kind = "record"
		}
		for _, f := range s.Fields {
			inside := strings.TrimSuffix(strings.TrimSuffix(n.name, shortName(n.name)), ".")
			n.fields = append(n.fields, field{names: append([]string{f.Name}, f.Aliases...), node: d.link(typeOf(f), inside)})
		}
	case "array":
		n.inner = []*node{d.link(s.Items, namespace)}
	case "map":
		n.inner = []*node{d.link(s.Values, namespace)}
	case "union":
		for i := range s.Branches {
			n.inner = append(n.inner, d.link(&s.Branches[i], namespace))
		}
	default:
		if !slices.Contains(primitives, s.Type) {
			name := fullName(namespace, s.Type)
			if d[name] == nil && d[s.Type] == nil {
				d[name] = &node{} // a placeholder, as the library allows a name to be used before its definition
			}
			return cmp.Or(d[name], d[s.Type])
		}
	}
	n.empty = n.kind == "null" || (n.kind == "fixed" && n.size == 0) ||
		(n.kind == "record" && !slices.ContainsFunc(n.fields, func(f field) bool { return !f.empty }))
	return n
}

// tag returns the name that identifies n as a branch of a union.
func (n *node) tag() string { return cmp.Or(n.name, n.kind) }

// typeOf returns a field's type. Like the library, it honours a logical type that was mistakenly written on the field instead
// of on the field's type.
func typeOf(f twmb.SchemaField) *twmb.SchemaNode {
	target := &f.Type
	if i := slices.IndexFunc(target.Branches, func(b twmb.SchemaNode) bool { return b.Type != "null" }); i >= 0 {
		target = &target.Branches[i]
	}
	if logical, ok := f.Props["logicalType"].(string); ok && target.LogicalType == "" {
		precision, _ := f.Props["precision"].(int64)
		scale, _ := f.Props["scale"].(int64)
		target.LogicalType, target.Precision, target.Scale = logical, int(precision), int(scale)
	}
	return &f.Type
}

func fullName(namespace, name string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func shortName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }
