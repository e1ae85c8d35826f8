package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// The library refuses a writer's whole schema if the reader lacks one of its union branches or enum symbols. The Avro
// specification refuses only the data that uses the missing branch or symbol. So this file removes them from the writer's
// schema, and renumbers the remaining ones in the data.
//
// The same pass counts array items. The library limits zero-byte items, such as nulls, for each array but not in total. Without
// a total limit, a few bytes of nested arrays could fill megabytes.

const (
	// maxEmptyItems limits a body's total item count to its length in bytes plus this number. The library applies the same limit
	// to each array.
	maxEmptyItems = 4096
	// maxDepth protects the stack. The library's own limit is lower.
	maxDepth = 10_000
)

var errDamaged = errors.New("the Avro data is damaged, or was written with another schema")

// needsRewrite reports whether data of this type must go through rewrite.
func (n *node) needsRewrite(seen map[*node]bool) bool {
	if seen[n] {
		return false
	}
	seen[n] = true
	return slices.Contains(n.unreadable, true) || (n.kind == "array" && n.inner[0].empty) ||
		slices.ContainsFunc(n.inner, func(inner *node) bool { return inner.needsRewrite(seen) }) ||
		slices.ContainsFunc(n.fields, func(f field) bool { return f.needsRewrite(seen) })
}

// blankUnreadFields makes rewrite replace each field that the reader skips with the boolean false. This is needed because a
// skipped field may share its type with a field that is read, and may use branches or symbols that were removed from that type.
// It cannot use null, because the library limits how many zero-byte items an array has.
func (d definitions) blankUnreadFields() {
	for _, n := range d {
		for i, f := range n.fields {
			n.fields[i].blanked = !f.read && !f.empty
		}
	}
}

// rewrite returns data as it would be written with n.readableSchema.
func (n *node) rewrite(data []byte) ([]byte, error) {
	r := rewriter{in: data, out: make([]byte, 0, len(data)), itemsLeft: int64(len(data)) + maxEmptyItems}
	r.value(n, 0)
	return append(r.out, r.in...), r.err
}

// rewriter copies values from in to out, until the first error.
type rewriter struct {
	in, out   []byte
	itemsLeft int64
	err       error
	// blanking is true inside a blanked field.
	blanking bool
}

func (r *rewriter) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *rewriter) value(n *node, depth int) {
	if depth > maxDepth {
		r.fail(errors.New("the Avro data is nested too deeply"))
	}
	if r.err != nil || n.empty {
		return
	}
	switch n.kind {
	case "boolean":
		r.copyBytes(1)
	case "float":
		r.copyBytes(4)
	case "double":
		r.copyBytes(8)
	case "fixed":
		r.copyBytes(int64(n.size))
	case "int", "long":
		r.write(r.read())
	case "bytes", "string":
		r.copyString()
	case "enum":
		r.choice(n)
	case "union":
		if i := r.choice(n); r.err == nil {
			r.value(n.inner[i], depth+1)
		}
	case "record":
		for _, f := range n.fields {
			if f.blanked {
				r.blank(f.node, depth+1)
			} else {
				r.value(f.node, depth+1)
			}
		}
	case "array", "map":
		for count := r.block(); count > 0; count = r.block() {
			for ; count > 0 && r.err == nil; count-- {
				if n.kind == "map" {
					r.copyString()
				}
				r.value(n.inner[0], depth+1)
			}
		}
	default:
		r.fail(errors.New("the Avro schema uses a type before it defines it"))
	}
}

// blank reads a value, and writes false in its place.
func (r *rewriter) blank(n *node, depth int) {
	start, outer := len(r.out), r.blanking
	r.blanking = true
	r.value(n, depth)
	r.out, r.blanking = append(r.out[:start], 0), outer
}

// choice copies the index of a union branch or enum symbol, renumbered to skip the unreadable ones. It returns the original
// index.
func (r *rewriter) choice(n *node) int64 {
	i := r.read()
	switch {
	case i < 0 || i >= int64(len(n.unreadable)):
		r.fail(errDamaged)
	case r.blanking: // any branch or symbol will do
	case !n.unreadable[i]:
		index := i
		for _, dropped := range n.unreadable[:i] {
			if dropped {
				index--
			}
		}
		r.write(index)
	case n.kind == "enum": // the symbol is part of the body, so it stays out of the error
		r.fail(fmt.Errorf("the data has a symbol of %.100s that the handler's schema lacks", n.name))
	default:
		r.fail(fmt.Errorf("the data has the union branch %.100s, which the handler's schema lacks", n.inner[i].tag()))
	}
	return i
}

// block copies the header of an array's or a map's next block, and returns its count of items.
func (r *rewriter) block() int64 {
	count := r.read()
	if count < 0 {
		count = -count
		r.read() // skip the block's size in bytes, which is optional and may be wrong after rewriting
	}
	if r.itemsLeft -= count; count < 0 || r.itemsLeft < 0 {
		r.fail(fmt.Errorf("the Avro data has over %d more items than bytes", maxEmptyItems))
	}
	if r.err != nil {
		return 0
	}
	r.write(count)
	return count
}

func (r *rewriter) read() int64 {
	value, size := binary.Varint(r.in)
	switch {
	case size == 0:
		r.fail(errShort)
	case size < 0:
		r.fail(errDamaged)
	default:
		r.in = r.in[size:]
	}
	return value
}

func (r *rewriter) write(value int64) { r.out = binary.AppendVarint(r.out, value) }

func (r *rewriter) copyString() {
	size := r.read()
	r.write(size)
	r.copyBytes(size)
}

func (r *rewriter) copyBytes(size int64) {
	if size < 0 || size > int64(len(r.in)) {
		r.fail(errShort)
		return
	}
	r.out, r.in = append(r.out, r.in[:size]...), r.in[size:]
}

// readableSchema returns a writer's type as a JSON value, without what is unreadable. It has no logical
// types: with them, the library would refuse a decimal that differs only in precision.
func (n *node) readableSchema(defined map[*node]bool) any {
	if defined[n] {
		return n.name
	}
	defined[n] = n.name != ""
	schema, list := map[string]any{"type": n.kind, "name": n.name, "namespace": ""}, []any{}
	switch n.kind {
	case "array":
		return map[string]any{"type": n.kind, "items": n.inner[0].readableSchema(defined)}
	case "map":
		return map[string]any{"type": n.kind, "values": n.inner[0].readableSchema(defined)}
	case "union":
		for i, branch := range n.inner {
			if !n.unreadable[i] {
				list = append(list, branch.readableSchema(defined))
			}
		}
		return list
	case "enum":
		for i, symbol := range n.symbols {
			if !n.unreadable[i] {
				list = append(list, symbol)
			}
		}
		schema["symbols"] = list
	case "record":
		for _, f := range n.fields {
			var fieldType any = "boolean"
			if !f.blanked {
				fieldType = f.readableSchema(defined)
			}
			list = append(list, map[string]any{"name": f.names[0], "type": fieldType})
		}
		schema["fields"] = list
	case "fixed":
		schema["size"] = n.size
	default:
		return n.kind
	}
	return schema
}
