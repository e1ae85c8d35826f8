package plan

import (
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/settings"
)

var (
	// Other path syntaxes, such as $.card or items[0], are refused. They would match nothing, and so hide nothing.
	maskedField     = newFormat(`(\*|[^.\[\]*$\s][^.\[\]*]*(\[\])*)(\.(\*|[^.\[\]*]+(\[\])*))*`, "a dotted path, such as card.number, items[].price or accounts.*.iban")
	maskedAttribute = newFormat(`[^*\s]+`, "an attribute's name")
)

func readMask(f *field) (m settings.Mask) {
	fields := f.section("fields", "attributes")
	if paths := fields["fields"]; paths.isSet() {
		m.Fields = collect(paths.texts(maskedField), func(path string) string { return strings.ReplaceAll(path, "[]", "") })
	}
	if names := fields["attributes"]; names.isSet() {
		m.Attributes = names.texts(maskedAttribute)
	}
	return m
}

// linkMasks sets each dead-letter handler's MasksFrom: the consumers that have a mask and whose messages can reach the handler.
func (l *linker) linkMasks() {
	var passOn func(masked string, from *draft)
	passOn = func(masked string, from *draft) {
		for _, route := range from.Routes {
			if handler := l.draftOf(route.To); !slices.Contains(handler.MasksFrom, masked) {
				handler.MasksFrom = append(handler.MasksFrom, masked)
				passOn(masked, handler)
			}
		}
	}
	for _, d := range l.drafts {
		if !d.Mask.IsZero() {
			passOn(d.Name, d)
		}
	}
}
