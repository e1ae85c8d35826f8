package avro

import (
	"cmp"
	"reflect"
	"strings"
	"sync"
)

// structFields says which field of a struct each Avro name goes to.
type structFields struct {
	indexes map[string][]int
	// plain is false if two fields share a name, or an embedded struct has a tag. The library maps such a struct differently
	// from this package.
	plain bool
}

var knownStructs sync.Map

// fieldsOf finds a struct's exported fields, including the fields of embedded structs. If two share a name, the shallower field
// wins.
func fieldsOf(t reflect.Type) structFields {
	if known, ok := knownStructs.Load(t); ok {
		return known.(structFields)
	}
	fields := structFields{indexes: map[string][]int{}, plain: true}
	seen := map[reflect.Type]bool{t: true}
	for queue := []reflect.StructField{{Type: t}}; len(queue) > 0; queue = queue[1:] {
		for f := range queue[0].Type.Fields() {
			f.Index = append(append([]int{}, queue[0].Index...), f.Index...)
			if f.Type.Kind() == reflect.Pointer {
				f.Type = f.Type.Elem()
			}
			tag, options, _ := strings.Cut(f.Tag.Get("avro"), ",")
			switch name := cmp.Or(tag, f.Name); {
			case (f.Anonymous || (options == "inline" && f.IsExported())) && f.Type.Kind() == reflect.Struct:
				if fields.plain = fields.plain && tag == ""; !seen[f.Type] {
					seen[f.Type], queue = true, append(queue, f)
				}
			case !f.IsExported() || tag == "-":
			case fields.indexes[name] != nil:
				fields.plain = false
			default:
				fields.indexes[name] = f.Index
			}
		}
	}
	knownStructs.Store(t, fields)
	return fields
}

// find returns the first of names that the struct has, and that field's index.
func (s structFields) find(names []string) (index []int, name string) {
	for _, name := range names {
		if index := s.indexes[name]; index != nil {
			return index, name
		}
	}
	return nil, ""
}
