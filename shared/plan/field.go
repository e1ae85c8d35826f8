package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// maxExpandedBytes limits the size of the file with its YAML aliases expanded.
	maxExpandedBytes = 4 << 20
	// nodeBytes is counted towards that limit for each node, in addition to its text.
	nodeBytes = 8
)

// document gathers the problems of one stage file.
type document struct {
	problems []Problem
	expanded int
}

func (d *document) exhausted() bool { return d.expanded > maxExpandedBytes }

// visit resolves an alias, and counts the node towards maxExpandedBytes. It returns nil once that limit is exceeded.
func (d *document) visit(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	d.expanded += nodeBytes + len(node.Value)
	if d.exhausted() {
		return nil
	}
	return node
}

// field is one setting in the stage file, whether or not the user wrote it. Reading an invalid value
// records a problem and returns the default, so that one pass finds every problem.
type field struct {
	doc    *document
	parent *field
	name   string
	path   string
	// line is the field's line number, or the parent's if the field was left out.
	line int
	// node is nil when the field was left out.
	node *yaml.Node
	// failed says that this field, or one within it, has a problem.
	failed bool
}

func (f *field) isSet() bool { return f.node != nil }

func (f *field) is(kind yaml.Kind) bool { return f.isSet() && f.node.Kind == kind }

func (f *field) refuse(format string, args ...any) {
	f.doc.problems = append(f.doc.problems, Problem{Line: f.line, Field: f.path, Message: fmt.Sprintf(format, args...)})
	for ; f != nil; f = f.parent {
		f.failed = true
	}
}

// require records a problem if the field was left out.
func (f *field) require(what string) *field {
	if !f.isSet() && !f.failed {
		f.refuse("is missing; give %s", what)
	}
	return f
}

// forbid records a problem if the field is set. It is for settings that would have no effect.
func (f *field) forbid(why string) {
	if f.isSet() && !f.failed {
		f.refuse("has no effect, as %s; remove it", why)
	}
}

// valid reports whether none of the fields has a problem.
// A check that compares settings runs only if they are valid, so that one mistake gives one error.
func valid(fields ...*field) bool {
	return !slices.ContainsFunc(fields, func(f *field) bool { return f.failed })
}

// firstSet returns the first of the fields that the user wrote, or else the last.
func firstSet(fields ...*field) *field {
	if i := slices.IndexFunc(fields, (*field).isSet); i >= 0 {
		return fields[i]
	}
	return fields[len(fields)-1]
}

var plainName = regexp.MustCompile(`^[\w-]{1,80}$`)

func (f *field) child(name string, line int, node *yaml.Node) *field {
	path := name
	if !plainName.MatchString(name) {
		path = quote(name)
	}
	if f.path != "" {
		path = f.path + "." + path
	}
	return &field{doc: f.doc, parent: f, name: name, path: path, line: line, node: node}
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// expectKind reports whether f is of the given kind, and records a problem if it is of another kind.
// An empty value is not a problem, as the lines under the key may all be commented out.
func (f *field) expectKind(kind yaml.Kind, want string) bool {
	if f.isSet() && !f.is(kind) && !isNull(f.node) {
		f.refuse("must be %s, not %s", want, describe(f.node))
	}
	return f.is(kind)
}

func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "a mapping"
	case yaml.SequenceNode:
		return "a list"
	default:
		return quote(node.Value)
	}
}

// items returns the elements of a list.
func (f *field) items() []*field {
	if !f.expectKind(yaml.SequenceNode, "a list") {
		return nil
	}
	var items []*field
	for i, node := range f.node.Content {
		value := f.doc.visit(node)
		if value == nil {
			break
		}
		items = append(items, &field{doc: f.doc, parent: f, path: fmt.Sprintf("%s[%d]", f.path, i), line: node.Line, node: value})
	}
	return items
}

// entries returns a mapping's own entries, followed by the entries that its YAML merge keys (<<) add.
func (f *field) entries() []*field {
	if !f.expectKind(yaml.MappingNode, "a mapping of names to values") {
		return nil
	}
	m := merger{into: f, taken: map[string]bool{}, merged: map[*yaml.Node]bool{}}
	m.add(f.node)
	return m.entries
}

type merger struct {
	into    *field
	entries []*field
	taken   map[string]bool
	// merged holds the mappings already added, so that each is added once, however many aliases lead to it.
	merged map[*yaml.Node]bool
}

func (m *merger) add(mapping *yaml.Node) {
	if m.merged[mapping] {
		return
	}
	m.merged[mapping] = true
	var merge *field
	lines := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := m.into.doc.visit(pair[0]), m.into.doc.visit(pair[1])
		if value == nil {
			return
		}
		entry := m.into.child(key.Value, pair[0].Line, value)
		first, repeated := lines[key.Value]
		switch {
		case key.Kind != yaml.ScalarNode:
			entry.refuse("a key must be a name, not %s", describe(key))
			continue
		case repeated:
			entry.refuse("is already set on line %d", first)
			continue
		case key.ShortTag() == "!!merge":
			merge = entry
		case !m.taken[key.Value]:
			m.taken[key.Value] = true
			m.entries = append(m.entries, entry)
		}
		lines[key.Value] = entry.line
	}
	if merge == nil {
		return
	}
	sources := []*field{merge}
	if merge.is(yaml.SequenceNode) {
		sources = merge.items()
	}
	for _, source := range sources {
		if source.expectKind(yaml.MappingNode, "the alias of a mapping") {
			m.add(source.node)
		}
	}
}

// section is a mapping with fixed keys. It has a field for each, set or not.
type section map[string]*field

// anchorPrefix starts the top-level keys that only hold anchors.
const anchorPrefix = "x-"

// section reads a mapping, and refuses any key but those named.
func (f *field) section(keys ...string) section {
	entries := f.entries()
	s := section{}
	for _, key := range keys {
		s[key] = f.child(key, f.line, nil)
		// If the section itself is invalid, do not also report its settings as missing.
		s[key].failed = f.failed && !f.is(yaml.MappingNode)
	}
	for _, entry := range entries {
		switch {
		case s[entry.name] != nil:
			s[entry.name] = entry
		case f.parent == nil && strings.HasPrefix(entry.name, anchorPrefix):
		default:
			entry.refuse("unknown setting; %s", hint(entry.name, keys))
			if meant := s[nearest(entry.name, keys)]; meant != nil && !meant.isSet() {
				meant.failed = true
			}
		}
	}
	return s
}
