package avro

import (
	"cmp"
	"encoding"
	"encoding/binary"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"time"
)

// The Avro library fills most Go types itself. This file fills the rest, starting from the library's generic values. Examples are
// the type any, a map or FromAny type that receives a union, and a named type whose underlying type is time.Time or big.Rat.
// docs/guides/decoding.md lists them.

// unionReceiver is a type that takes whichever branch of a union was written.
type unionReceiver interface{ FromAny(value any) error }

type nodeAndType struct {
	*node
	reflect.Type
}

var (
	receiverType = reflect.TypeFor[unionReceiver]()
	anyType      = reflect.TypeFor[any]()
	objectType   = reflect.TypeFor[map[string]any]()
)

// decodesDirectly reports whether the library alone fills a value of type t the same way that assign would.
func (n *node) decodesDirectly(t reflect.Type, seen map[nodeAndType]bool) bool {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if n.kind == "null" || seen[nodeAndType{n, t}] {
		return true
	}
	seen[nodeAndType{n, t}] = true
	kind := t.Kind()
	switch {
	case kind == reflect.Interface, reflect.PointerTo(t).Implements(receiverType),
		kind == reflect.Map && (t.Key().Kind() != reflect.String || t.Elem() == anyType):
		return false
	case n.kind == "union":
		return !n.confusesRecords(t) && !slices.ContainsFunc(n.inner, func(branch *node) bool { return !branch.decodesDirectly(t, seen) })
	case len(n.inner) == 1 && (kind == reflect.Slice || kind == reflect.Map):
		return n.inner[0].decodesDirectly(t.Elem(), seen)
	case n.kind == "record" && kind == reflect.Struct:
		fields := fieldsOf(t)
		return fields.plain && !slices.ContainsFunc(n.fields, func(f field) bool {
			index, name := fields.find(f.names)
			return index != nil && (name != f.names[0] || !f.decodesDirectly(t.FieldByIndex(index).Type, seen))
		})
	case kind == reflect.Struct && n.logical != "" && n.logical != "uuid":
		return t == reflect.TypeFor[time.Time]() || t == reflect.TypeFor[big.Rat]()
	default:
		return n.kind != "fixed" || kind != reflect.Uint64
	}
}

// confusesRecords reports whether a union has several records, and t is a struct. The library would decode any of the records
// into that struct, so a cancellation could be mistaken for an order.
func (n *node) confusesRecords(t reflect.Type) bool {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	isRecord := func(b *node) bool { return b.kind == "record" }
	first := slices.IndexFunc(n.inner, isRecord)
	return t.Kind() == reflect.Struct && slices.ContainsFunc(n.inner[first+1:], isRecord)
}

// assign stores a value that the library decoded with tagged unions.
func (n *node) assign(value any, to reflect.Value) error {
	switch kind := to.Kind(); {
	case value == nil:
		return nil
	case n.kind == "union":
		return n.assignUnion(value, to)
	case kind == reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		return n.assign(value, to.Elem())
	case kind == reflect.Interface && to.NumMethod() == 0:
		generic := reflect.New(n.genericType(value)).Elem()
		err := n.assign(value, generic)
		to.Set(generic)
		return err
	case n.kind == "record":
		return n.assignRecord(value.(map[string]any), to)
	case n.kind == "array" && kind == reflect.Slice:
		items := value.([]any)
		to.Set(reflect.MakeSlice(to.Type(), len(items), len(items)))
		for i, item := range items {
			if err := n.inner[0].assign(item, to.Index(i)); err != nil {
				return err
			}
		}
		return nil
	case n.kind == "map" && kind == reflect.Map:
		return n.assignMap(value.(map[string]any), to)
	default:
		return n.assignScalar(value, to)
	}
}

// generic converts a decoded value to the form that a destination of type any receives.
func (n *node) generic(value any) (result any, _ error) {
	err := n.assign(value, reflect.ValueOf(&result).Elem())
	return result, err
}

// genericType returns the Go type that value gets when its destination has type any.
func (n *node) genericType(value any) reflect.Type {
	switch v := value.(type) {
	case int32:
		return reflect.TypeFor[int]()
	case []byte:
		if n.kind == "fixed" {
			return reflect.ArrayOf(len(v), reflect.TypeFor[byte]())
		}
	}
	return reflect.TypeOf(value)
}

func (n *node) assignUnion(tagged any, to reflect.Value) error {
	var branch *node
	var value any
	for tag, inner := range tagged.(map[string]any) { // it has one entry
		branch, value = n.inner[slices.IndexFunc(n.inner, func(b *node) bool { return b.tag() == tag })], inner
	}
	if to.Kind() == reflect.Pointer && to.Type().Implements(receiverType) {
		to.Set(reflect.New(to.Type().Elem()))
		to = to.Elem()
	}
	if receiver, ok := reflect.TypeAssert[unionReceiver](to.Addr()); ok {
		generic, err := n.generic(tagged)
		if err != nil {
			return err
		}
		return receiver.FromAny(generic)
	}
	if n.confusesRecords(to.Type()) {
		return fmt.Errorf("a union of several records cannot be read as %s: use any, or a type with a FromAny method", to.Type())
	}
	isComplex := func(b *node) bool { return !slices.Contains(primitives, b.kind) }
	if !objectType.ConvertibleTo(to.Type()) || (to.Kind() == reflect.Interface && !slices.ContainsFunc(n.inner, isComplex)) {
		return branch.assign(value, to)
	}
	name := branch.tag()
	if branch.name == "" && branch.logical != "" {
		name += "." + branch.logical
	}
	generic, err := branch.generic(value)
	to.Set(reflect.ValueOf(map[string]any{name: generic}))
	return err
}

func (n *node) assignRecord(values map[string]any, to reflect.Value) error {
	isMap := to.Kind() == reflect.Map && objectType.ConvertibleTo(to.Type())
	if isMap {
		to.Set(reflect.ValueOf(values))
	} else if to.Kind() != reflect.Struct {
		return fmt.Errorf("an Avro record cannot be read as %s", to.Type())
	}
	for _, f := range n.fields {
		name := f.names[0]
		var err error
		if !isMap {
			if index, _ := fieldsOf(to.Type()).find(f.names); index != nil {
				err = f.assignAt(values[name], to, index)
			}
		} else {
			values[name], err = f.generic(values[name])
		}
		if err != nil {
			return fmt.Errorf("field %s: %w", name, err)
		}
	}
	return nil
}

// assignAt assigns to a struct's field, which may be inside embedded pointers.
func (n *node) assignAt(value any, to reflect.Value, index []int) error {
	for _, i := range index {
		if to.Kind() == reflect.Pointer && to.IsNil() {
			if !to.CanSet() {
				return fmt.Errorf("the embedded %s is not exported", to.Type())
			}
			to.Set(reflect.New(to.Type().Elem()))
		}
		to = reflect.Indirect(to).Field(i)
	}
	return n.assign(value, to)
}

func (n *node) assignMap(values map[string]any, to reflect.Value) error {
	to.Set(reflect.MakeMapWithSize(to.Type(), len(values)))
	for name, value := range values {
		key, item := reflect.New(to.Type().Key()).Elem(), reflect.New(to.Type().Elem()).Elem()
		if err := cmp.Or(assignKey(name, key), n.inner[0].assign(value, item)); err != nil {
			return err
		}
		to.SetMapIndex(key, item)
	}
	return nil
}

func assignKey(name string, to reflect.Value) error {
	switch to.Kind() {
	case reflect.String:
		to.SetString(name)
		return nil
	case reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		to = to.Elem()
	}
	if key, ok := reflect.TypeAssert[encoding.TextUnmarshaler](to.Addr()); ok {
		return key.UnmarshalText([]byte(name))
	}
	return fmt.Errorf("an Avro map's key cannot be read as %s", to.Type())
}

func (n *node) assignScalar(value any, to reflect.Value) error {
	from := reflect.Indirect(reflect.ValueOf(value))
	if from.Type() == to.Type() || (from.Kind() == reflect.Struct && to.Kind() == reflect.Struct && from.CanConvert(to.Type())) {
		to.Set(from.Convert(to.Type()))
		return nil
	}
	if data, ok := value.([]byte); ok && n.kind == "fixed" && len(data) == 8 && to.Kind() == reflect.Uint64 {
		to.SetUint(binary.BigEndian.Uint64(data))
		return nil
	}
	// Encoding the value again lets the library convert it, with its checks for overflow.
	schema, err := n.alone()
	if err != nil {
		return err
	}
	data, err := schema.Encode(value)
	if err == nil {
		_, err = schema.Decode(data, to.Addr().Interface())
	}
	return err
}
