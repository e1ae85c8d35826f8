package ops

import (
	"fmt"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/payload"
	"github.com/siding-dlq/siding/shared/message"
)

// matchesContent applies the filters on a message's attributes and body. It looks at the payload inside any wrapper or
// compression. unsearched is true if the letter might match, but its body could not be searched.
func (f Filter) matchesContent(e *archive.Entry) (matches, unsearched bool, err error) {
	if e.Head.MessageLost != "" {
		return false, true, nil
	}
	m := message.Message{Key: e.Head.Message.Key}
	if m.Body, err = e.Body(); err == nil && len(f.Attributes) > 0 {
		m.Attributes, err = e.Attributes()
	}
	if err != nil {
		return false, false, err
	}
	matches, unsearched = f.matchesMessage(m)
	return matches, unsearched, nil
}

func (f Filter) matchesMessage(m message.Message) (matches, unsearched bool) {
	if f.Key != "" && f.Key != m.Key {
		return false, false
	}
	m, layers, openErr := payload.OpenLayers(m)
	for _, wanted := range f.Attributes {
		if !slices.ContainsFunc(m.Attributes, func(a message.Attribute) bool { return a.Name == wanted.Name && a.Value == wanted.Value }) {
			return false, false
		}
	}
	wrappers := wrapperTexts(layers)
	inWrapper := func(text string) bool {
		found, _ := payload.Contains(text, f.Contains)
		return found
	}
	if found, unsearched := payload.Contains(m.Body, f.Contains); !found && !slices.ContainsFunc(wrappers, inWrapper) {
		return false, unsearched || openErr != nil
	}
	if f.Where == nil {
		return true, false
	}
	text := payload.Text(m.Body)
	matches, isJSON := f.Where.Matches(text, wrappers...)
	return matches, !matches && text != "" && (openErr != nil || !isJSON)
}

// wrapperTexts returns the wrappers in which users can name a field, the outermost first.
func wrapperTexts(layers []payload.Layer) (texts []string) {
	for _, l := range payload.Documents(layers) {
		texts = append(texts, l.Text)
	}
	return texts
}

// Notes returns what a person should know about a finished search with f. found is the number of results.
func (f Filter) Notes(found int) (notes []string) {
	if f.Unsearched != nil && *f.Unsearched > 0 {
		bodies, unreadable := fmt.Sprint(*f.Unsearched, " bodies"), "binary"
		if *f.Unsearched == 1 {
			bodies = "1 body"
		}
		if f.Where != nil {
			unreadable = "not JSON"
		}
		notes = append(notes, fmt.Sprintf("%s could not be searched, and may match too: %s, lost, kept in S3, or gzip that is damaged or over %d MiB.",
			bodies, unreadable, payload.MaxInflatedBytes>>20))
	}
	if found == 0 && f.Where != nil && f.Where.Hint() != "" {
		notes = append(notes, f.Where.Hint())
	}
	return notes
}
