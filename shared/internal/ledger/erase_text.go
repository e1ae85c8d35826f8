package ledger

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/message"
)

// textFields are the fields, in any kind of row, that may quote a message.
var textFields = []string{"error", "stack", "cause", "note"}

// rowEdit erases parts of a row that stays. It works on plain JSON, so that it covers every kind of
// row and keeps the fields of a later release.
type rowEdit struct {
	// If allTexts is true, every text field is erased completely. Otherwise only the occurrences of text are erased.
	allTexts bool
	text     string
	// isErasedCause selects the causes to erase from the brake and from notices. isErasedID selects the IDs to remove from the
	// change log. Either may be nil.
	isErasedCause, isErasedID func(string) bool
}

// apply returns the edited data. It returns data unchanged if there is nothing to erase, or if data is not JSON.
func (e rowEdit) apply(data string) (string, error) {
	decoder := json.NewDecoder(strings.NewReader(data))
	decoder.UseNumber()
	var document any
	if changed := decoder.Decode(&document) == nil && e.edit(document); !changed {
		return data, nil
	}
	edited, err := message.Marshal(document)
	return string(edited), err
}

func (e rowEdit) edit(value any) (changed bool) {
	switch value := value.(type) {
	case []any:
		for _, each := range value {
			changed = e.edit(each) || changed
		}
	case map[string]any:
		causeID, _ := value["cause_id"].(string)
		whole := e.allTexts || (e.isErasedCause != nil && e.isErasedCause(causeID))
		for name, field := range value {
			text, _ := field.(string)
			list, _ := field.([]any)
			switch {
			case text != "" && slices.Contains(textFields, name):
				value[name] = ErasedText
				if !whole {
					value[name] = WithoutText(text, e.text)
				}
				changed = changed || value[name] != text
			case name == "ids" && e.isErasedID != nil:
				left := slices.DeleteFunc(list, func(id any) bool { return e.isErasedID(fmt.Sprint(id)) })
				value[name], changed = left, changed || len(left) < len(list)
			default:
				changed = e.edit(field) || changed
			}
		}
	}
	return changed
}

// WithoutText replaces each occurrence of part with ErasedText. Doing so again changes nothing.
func WithoutText(text, part string) string {
	if part == "" {
		return text
	}
	return strings.NewReplacer(ErasedText, ErasedText, part, ErasedText).Replace(text)
}
