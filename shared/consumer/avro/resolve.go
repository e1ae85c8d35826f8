package avro

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	twmb "github.com/twmb/avro"
)

var errNotAvro = errors.New("it is not a complete Avro schema")

// resolve returns the schema that reads a writer's data as the reader's. The writer's schema is
// the last of texts, after those that it refers to.
func (r *reader) resolve(texts []string) (*twmb.Schema, error) {
	var (
		cache  twmb.SchemaCache
		writer *twmb.Schema
		root   *node
		err    error
	)
	named := definitions{}
	for _, text := range texts {
		if writer, err = cache.Parse(withoutDefaults(text)); err != nil {
			return nil, errNotAvro // err may quote the whole schema
		}
		root = named.link(writer.Root(), "")
	}
	if err := sameMeaning(root, r.root, map[[2]*node]bool{}); err != nil {
		return nil, err
	}
	// The canonical form has no logical types. With them, the library would refuse a decimal
	// that differs only in precision.
	if writer, err = twmb.Parse(string(writer.Canonical())); err != nil {
		return nil, errNotAvro
	}
	return twmb.Resolve(writer, r.schema)
}

// withoutDefaults drops a writer's defaults. No reader uses them, and registries accept some that are not valid.
func withoutDefaults(schema string) string {
	var drop func(value any)
	drop = func(value any) {
		switch v := value.(type) {
		case []any:
			for _, item := range v {
				drop(item)
			}
		case map[string]any:
			delete(v, "default")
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

// sameMeaning returns an error if the reader would give a writer's number or bytes another meaning,
// such as microseconds for milliseconds. Avro's resolution looks only at the underlying types, and
// it is left to refuse those that do not match.
func sameMeaning(w, r *node, seen map[[2]*node]bool) error {
	if r == nil || seen[[2]*node{w, r}] {
		return nil
	}
	seen[[2]*node{w, r}] = true
	switch {
	case w.kind == "union":
		for _, branch := range w.inner {
			if err := sameMeaning(branch, r, seen); err != nil {
				return err
			}
		}
	case r.kind == "union":
		return sameMeaning(w, r.branchFor(w), seen)
	case w.kind == r.kind && len(w.inner) == 1:
		return sameMeaning(w.inner[0], r.inner[0], seen)
	case w.kind == "record":
		for _, read := range r.fields {
			for _, written := range w.fields {
				if !slices.Contains(read.names, written.names[0]) {
					continue
				}
				if err := sameMeaning(written.node, read.node, seen); err != nil {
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

// branchFor returns the branch of a reader's union that reads w, or nil.
func (n *node) branchFor(w *node) *node {
	hasShortName := func(name string) bool { return shortName(name) == shortName(w.name) }
	for _, matches := range []func(r *node) bool{
		func(r *node) bool {
			return r.kind == w.kind && (r.name == w.name || slices.Contains(r.aliases, w.name))
		},
		func(r *node) bool {
			return r.kind == w.kind && (hasShortName(r.name) || slices.ContainsFunc(r.aliases, hasShortName))
		},
		func(r *node) bool { return slices.Contains(promotions[w.kind], r.kind) },
	} {
		if i := slices.IndexFunc(n.inner, matches); i >= 0 {
			return n.inner[i]
		}
	}
	return nil
}
