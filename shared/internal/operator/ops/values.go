package ops

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/operator/mask"
	"github.com/siding-dlq/siding/shared/internal/operator/where"
	"github.com/siding-dlq/siding/shared/internal/payload"
	"github.com/siding-dlq/siding/shared/internal/redact"
	"github.com/siding-dlq/siding/shared/message"
)

// attributePrefix starts the name of a Field that is an attribute.
const attributePrefix = "attr:"

// Field is a field of a JSON body, or an attribute.
type Field struct {
	// Name is as it was typed: a path such as customer.id, or attr:NAME.
	Name string
	// path is nil for an attribute.
	path where.Path
}

// ParseField reads a field's name.
func ParseField(name string) (f Field, err error) {
	if f.Name = name; name == attributePrefix {
		err = errors.New("it names no attribute, as attr:tenant would")
	} else if !strings.HasPrefix(name, attributePrefix) {
		f.path, err = where.ParsePath(name)
	}
	return f, err
}

// contents is what may be shown of a message, opened as the filters open it.
type contents struct {
	attributes message.Attributes
	body       where.Body
	// hidden is true if the whole body is masked.
	hidden bool
}

// mayShow returns a masked letter and its contents. Masking drops a message's wrappers, because they can repeat
// the masked values, so the contents get masked copies of them.
func (v View) mayShow(l Letter) (Letter, contents) {
	shown, masked := v.Mask(l)
	m, layers, _ := payload.OpenLayers(shown.Message) // what cannot be opened has no fields
	wrappers := wrapperTexts(layers)
	if masked {
		wrappers = mask.Wrappers(l.Letter, v.maskFor(l))
	}
	return shown, contents{m.Attributes, where.ParseBody(payload.Text(m.Body), wrappers...), m.Body == redact.Mark}
}

// maskedValue is the JSON of a value that is masked.
const maskedValue = `"` + redact.Mark + `"`

// valueOf returns a field's value as JSON, or "" if the message has no such field.
func (c contents) valueOf(f Field) string {
	if f.path == nil {
		value, found := c.attributes.Get(strings.TrimPrefix(f.Name, attributePrefix))
		if !found {
			return ""
		}
		return quote(value)
	}
	for n := range f.path { // a mask may have replaced an object that the field is in
		if c.hidden || c.body.Get(f.path[:n+1]) == maskedValue {
			return maskedValue
		}
	}
	return c.body.Get(f.path)
}

func quote(text string) string {
	quoted, _ := message.Marshal(text) // a string always encodes
	return string(quoted)
}

// valuesOf returns the values of the fields that the message has, by name.
func (c contents) valuesOf(fields []Field) map[string]json.RawMessage {
	values := map[string]json.RawMessage{}
	for _, f := range fields {
		if value := c.valueOf(f); value != "" {
			values[f.Name] = json.RawMessage(value)
		}
	}
	return values
}

// ValueGroup is the selected letters in which a field has one value.
type ValueGroup struct {
	// Value is empty for the letters that lack the field.
	Value     json.RawMessage `json:"value,omitempty"`
	Count     int             `json:"count"`
	Statuses  map[Status]int  `json:"statuses"`
	FirstSeen time.Time       `json:"first_seen"`
	LastSeen  time.Time       `json:"last_seen"`
	// Example is the ID of the latest of the letters.
	Example string `json:"example"`
}

// GroupsBy counts the selected letters by a field's value, the largest group first. All masked values count as one.
func (v View) GroupsBy(ctx context.Context, f Filter, field Field) (groups []ValueGroup, _ Damage, _ error) {
	index := map[string]int{}
	damage, err := v.Stage.Each(ctx, f, func(l Letter) error {
		l, c := v.mayShow(l)
		value := c.valueOf(field)
		if _, known := index[value]; !known {
			index[value], groups = len(groups), append(groups, ValueGroup{Value: json.RawMessage(value), Statuses: map[Status]int{}, FirstSeen: l.FailedAt})
		}
		g := &groups[index[value]]
		g.Count++
		g.Statuses[l.Status]++
		if g.FirstSeen = earlier(g.FirstSeen, l.FailedAt); !l.FailedAt.Before(g.LastSeen) {
			g.LastSeen, g.Example = l.FailedAt, l.ID
		}
		return nil
	})
	slices.SortFunc(groups, func(a, b ValueGroup) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), slices.Compare(a.Value, b.Value))
	})
	return groups, damage, err
}
