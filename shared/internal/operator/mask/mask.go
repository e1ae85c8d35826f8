// Package mask hides the fields and attributes that a stage file names, in a letter that is
// about to be shown. It never changes a stored letter.
package mask

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/payload"
	"github.com/siding-dlq/siding/shared/internal/redact"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// Letter returns a copy of l with the named values masked, both in the message and in texts that may quote them, such as
// the error. It reports whether it hid anything. It also masks the related texts, in place.
func Letter(l letter.Letter, names settings.Mask, related ...*string) (_ letter.Letter, masked bool) {
	if names.IsZero() {
		return l, false
	}
	// A dead-letter handler receives a lost message with an empty body, but its error may still quote the original.
	lost := l.MessageLost != "" || (l.Message.Origin.DeadLetter.Consumer != "" && l.Message.Body == "" && !l.Message.Tombstone)
	m := masker{names: names, values: newHiddenValues(), masked: lost, unknownValues: lost}
	l.Message = m.message(l.Message)
	m.maskMetadata(&l.Message)
	l.History = slices.Clone(l.History)
	dead := &l.Message.Origin.DeadLetter
	texts := append([]*string{&l.Error, &l.Stack, &l.Cause, &l.Message.Key, &dead.Error, &dead.Cause}, related...)
	for i := range l.History {
		run := &l.History[i]
		texts = append(texts, &run.Error, &run.Stack, &run.Cause)
	}
	for _, text := range texts {
		*text = m.text(*text)
	}
	return l, m.masked
}

// masker masks one letter.
type masker struct {
	names  settings.Mask
	values hiddenValues
	masked bool
	// unknownValues is true if the payload is not in the letter. Any word could then be a value that must be hidden.
	unknownValues bool
	// wrappers are those that were removed from the message, the outermost first.
	wrappers []wrapper
}

// text masks a text that may quote the message.
func (m *masker) text(text string) string {
	if m.unknownValues && text != "" {
		return redact.Mark
	}
	return m.values.maskIn(text)
}

// message masks a message. If there is anything to hide, it returns only the payload, without its wrappers, because a
// wrapper can repeat the payload's values. For example, the error in a Lambda destination's record can quote them.
func (m *masker) message(stored message.Message) message.Message {
	opened, layers, err := payload.OpenLayers(stored)
	opened.Attributes = slices.Clone(opened.Attributes)
	for i, a := range opened.Attributes {
		if slices.ContainsFunc(m.names.Attributes, func(name string) bool { return strings.EqualFold(name, a.Name) }) {
			opened.Attributes[i].Value = m.hide(a.Value)
		}
	}
	// RabbitMQ's properties repeat the headers.
	if properties := &opened.Origin.RabbitMQ.Properties; json.Valid([]byte(*properties)) {
		*properties = m.fields(*properties, pathsOf("headers.", m.names.Attributes))
	}
	if paths := m.unwrap(payload.Documents(layers)); len(m.names.Fields) > 0 {
		opened.Body = m.body(payload.Text(opened.Body), paths, err != nil)
	}
	if !m.masked {
		return stored
	}
	return opened
}

// unwrap records a payload's wrappers and the values to hide in them. It returns the paths to mask in the payload. A path may
// start at the payload or at any wrapper around it.
func (m *masker) unwrap(layers []payload.Layer) []path {
	named := pathsOf("", m.names.Fields)
	paths := named
	for _, w := range layers {
		if payload.IsDocument(w.Text) {
			m.fields(w.Text, paths) // called only to record the hidden values
		}
		m.wrappers = append(m.wrappers, wrapper{w, paths})
		if paths = slices.Concat(named, below(paths, w.Wrapper.Field())); w.Wrapper == payload.DynamoDBRecord {
			paths = inEveryItem(paths)
		}
	}
	return paths
}

// body masks a payload.
func (m *masker) body(text string, paths []path, outOfReach bool) string {
	switch {
	case text == "":
		return text
	case !outOfReach && payload.IsDocument(text):
		return m.fields(text, paths)
	default: // the fields could be anywhere in it
		m.unknownValues = m.unknownValues || outOfReach
		return m.hide(text)
	}
}

func (m *masker) hide(value string) string {
	m.masked = true
	m.values.add(value, false)
	return redact.Mark
}

func (m *masker) fields(document string, paths []path) string {
	document, values := maskJSON(document, paths)
	for _, value := range values {
		m.masked = true
		for _, scalar := range scalarsOf(value) {
			m.values.add(scalar, true)
		}
	}
	return document
}

func pathsOf(prefix string, names []string) (paths []path) {
	for _, name := range names {
		paths = append(paths, strings.Split(prefix+name, "."))
	}
	return paths
}
