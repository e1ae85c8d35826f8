package avro

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	twmb "github.com/twmb/avro"
)

// node is one type in a schema. Unlike the library's, it points to a named type wherever that is
// used, so a recursive schema has cycles.
type node struct {
	kind string
	// name is the full name of a record, enum or fixed, and aliases are its other names.
	name    string
	aliases []string
	// logical is empty if the type has no logical type, or one that Avro does not define.
	logical string
	scale   int
	fields  []field
	// inner holds a union's branches, or the type of an array's items or a map's values.
	inner []*node
	// alone returns the schema of this type by itself.
	alone func() (*twmb.Schema, error)
}

type field struct {
	// names holds the field's name, and then its aliases.
	names []string
	*node
}

var (
	primitives   = strings.Fields("null boolean int long float double bytes string")
	logicalTypes = strings.Fields(`decimal big-decimal uuid duration date time-millis time-micros
		timestamp-millis timestamp-micros timestamp-nanos local-timestamp-millis local-timestamp-micros local-timestamp-nanos`)
)

// definitions holds named types by their full names.
type definitions map[string]*node

// link converts a valid schema that is written inside a namespace.
func (d definitions) link(s *twmb.SchemaNode, namespace string) *node {
	n := &node{kind: s.Type, aliases: s.Aliases, scale: s.Scale, alone: sync.OnceValues(func() (*twmb.Schema, error) { return s.Schema() })}
	if slices.Contains(logicalTypes, s.LogicalType) {
		n.logical = s.LogicalType
	}
	switch s.Type {
	case "record", "error", "enum", "fixed":
		n.name = fullName(s.Namespace, s.Name)
		d[n.name] = n
		if s.Type == "error" {
			n.kind = "record"
		}
		for _, f := range s.Fields {
			inside := strings.TrimSuffix(strings.TrimSuffix(n.name, shortName(n.name)), ".")
			n.fields = append(n.fields, field{append([]string{f.Name}, f.Aliases...), d.link(typeOf(f), inside)})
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
			return cmp.Or(d[fullName(namespace, s.Type)], d[s.Type], n)
		}
	}
	return n
}

// typeOf returns a field's type. Like the library, it honours a logical type that was
// written on the field by mistake, and not on the field's type.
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
