package avro

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	twmb "github.com/twmb/avro"
)

var errNotAvro = errors.New("it is not a complete Avro schema")

// resolve returns the format in which the reader reads a writer's data. The last of texts is the writer's schema, and the
// others are the schemas that it references.
func (r *reader) resolve(texts []string) (format, error) {
	var (
		cache  twmb.SchemaCache
		writer *twmb.Schema
		root   *node
		err    error
	)
	named := definitions{}
	for _, text := range texts {
		if writer, err = cache.Parse(lenient(text)); err != nil {
			return format{}, errNotAvro // err may quote the whole schema
		}
		root = named.link(writer.Root(), "")
	}
	if err := match(root, r.root, map[[2]*node]bool{}); err != nil {
		return format{}, err
	}
	if root.needsRewrite(map[*node]bool{}) {
		named.blankUnreadFields()
	}
	readable, _ := json.Marshal(root.readableSchema(map[*node]bool{})) // it holds only maps, lists and scalars
	if writer, err = twmb.Parse(string(readable)); err != nil {
		return format{}, errNotAvro
	}
	resolved, err := twmb.Resolve(writer, r.schema)
	return formatOf(resolved, root), err
}

// writersDecimal is the prefix of the logical type that the lenient function substitutes for "decimal". The scale comes after it.
const writersDecimal = "decimal with scale "

// lenient removes the parts of a writer's schema that registries accept but the library may refuse. It drops defaults, because
// no reader uses a writer's defaults. It reduces each decimal, valid or not, to its scale, which is needed only for comparison
// with the reader's decimal.
func lenient(schema string) string {
	var drop func(value any)
	drop = func(value any) {
		switch v := value.(type) {
		case []any:
			for _, item := range v {
				drop(item)
			}
		case map[string]any:
			if delete(v, "default"); v["logicalType"] == "decimal" {
				scale, err := strconv.Atoi(fmt.Sprint(v["scale"]))
				if err != nil && v["scale"] != nil {
					scale = -1 // matches no reader's scale
				}
				v["logicalType"] = fmt.Sprint(writersDecimal, scale)
			}
			for _, item := range v {
				drop(item)
			}
		}
	}
	var tree any
	if json.Unmarshal([]byte(schema), &tree) != nil {
		return schema
	}
	drop(tree)
	text, _ := json.Marshal(tree) // it came from JSON
	return string(text)
}

// match returns an error if the reader r would misread a number or bytes from the writer w, such as milliseconds as
// microseconds. Avro's resolution misses this, because it compares only the underlying types. match leaves that comparison to
// the library.
//
// It also records what the reader can use. It marks the writer's union branches and enum symbols as unreadable if the reader
// lacks them. It marks the writer's fields as read if the reader has them.
func match(w, r *node, seen map[[2]*node]bool) error {
	if r == nil || seen[[2]*node{w, r}] {
		return nil
	}
	seen[[2]*node{w, r}] = true
	switch {
	case w.kind == "union":
		for i, branch := range w.inner {
			if readAs := r.branchFor(branch); readAs == nil {
				w.unreadable[i] = true
			} else if err := match(branch, readAs, seen); err != nil {
				return err
			}
		}
	case w.kind == "enum" && r.kind == "enum":
		for i, symbol := range w.symbols {
			if !r.hasDefault && !slices.Contains(r.symbols, symbol) {
				w.unreadable[i] = true
			}
		}
	case r.kind == "union":
		return match(w, r.branchFor(w), seen)
	case w.kind == r.kind && len(w.inner) == 1:
		return match(w.inner[0], r.inner[0], seen)
	case w.kind == "record":
		for _, read := range r.fields {
			for i, written := range w.fields {
				if !slices.Contains(read.names, written.names[0]) {
					continue
				}
				w.fields[i].read = true
				if err := match(written.node, read.node, seen); err != nil {
					return fmt.Errorf("field %s: %w", read.names[0], err)
				}
			}
		}
	case w.logical != "" && r.logical != "" && (w.logical != r.logical || w.scale != r.scale),
		w.kind != r.kind && (w.logical == "decimal" || r.logical == "decimal"): // text is not a decimal's bytes
		return fmt.Errorf("it was written as %s, and would be read as %s", w.describe(), r.describe())
	}
	return nil
}

func (n *node) describe() string {
	if n.logical == "decimal" {
		return fmt.Sprint("decimal with scale ", n.scale)
	}
	return cmp.Or(n.logical, n.kind)
}

// promotions lists the other types that each type can be read as.
var promotions = map[string][]string{
	"int": {"long", "float", "double"}, "long": {"float", "double"}, "float": {"double"}, "string": {"bytes"}, "bytes": {"string"},
}

// branchFor returns the branch of the reader's union n that can read w, or nil. If n is not a union, it is treated as a union
// with one branch.
func (n *node) branchFor(w *node) *node {
	branches := n.inner
	if n.kind != "union" {
		branches = []*node{n}
	}
	hasShortName := func(name string) bool { return shortName(name) == shortName(w.name) }
	for _, matches := range []func(r *node) bool{
		func(r *node) bool {
			return r.kind == w.kind && r.size == w.size && (r.name == w.name || slices.Contains(r.aliases, w.name))
		},
		func(r *node) bool {
			return r.kind == w.kind && r.size == w.size && (hasShortName(r.name) || slices.ContainsFunc(r.aliases, hasShortName))
		},
		func(r *node) bool { return slices.Contains(promotions[w.kind], r.kind) },
	} {
		if i := slices.IndexFunc(branches, matches); i >= 0 {
			return branches[i]
		}
	}
	return nil
}
