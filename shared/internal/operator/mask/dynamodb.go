package mask

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/payload"
	"github.com/siding-dlq/siding/shared/internal/redact"
	"github.com/siding-dlq/siding/shared/message"
)

// attributeTypes can follow an attribute's name in DynamoDB's JSON.
var attributeTypes = strings.Fields("S N B BOOL NULL SS NS BS L M *")

// inEveryItem extends paths so that they apply to every item of a DynamoDB change, such as the old and the new item. A path may
// start at an attribute, or may name one of the items first. Without this, masking new.email would leave the same address visible
// in old.email.
func inEveryItem(paths []path) []path {
	ofItem, all := slices.Clone(paths), slices.Clone(paths)
	for _, item := range payload.ChangeItems {
		ofItem = append(ofItem, below(paths, item)...)
	}
	// A path may also use the raw record's layout, as in NewImage.email.S. If it names a type such as S, the whole
	// attribute is masked.
	for _, p := range slices.Concat(below(paths, "Keys"), below(paths, "OldImage"), below(paths, "NewImage")) {
		for i := 1; i < len(p); i++ { // an attribute's name may have dots in it
			if slices.Contains(attributeTypes, strings.ToUpper(p[i])) {
				p = p[:i]
			}
		}
		ofItem = append(ofItem, p)
	}
	for _, p := range ofItem {
		all = append(all, slices.Concat(path{"*"}, p))
	}
	return all
}

// changeFields are the fields in a DynamoDB record's "dynamodb" field that hold no item.
var changeFields = strings.Fields("ApproximateCreationDateTime SequenceNumber SizeBytes StreamViewType")

type object = map[string]json.RawMessage

// maskChange masks the "dynamodb" field of a raw DynamoDB record, and drops any unknown fields in it. maskedBody is the body that
// Letter returns for the record, and the items are masked to match it.
func maskChange(raw json.RawMessage, maskedBody string) json.RawMessage {
	var change, shown object
	// What does not decode stays empty, and is then left out or masked.
	_ = json.Unmarshal(raw, &change)
	_ = json.Unmarshal([]byte(maskedBody), &shown)
	kept := only(change, changeFields)
	for rawName, name := range map[string]string{"Keys": "keys", "OldImage": "old", "NewImage": "new"} {
		if item, found := change[rawName]; found {
			kept[rawName] = maskItem(item, shown[name])
		}
	}
	return encode(kept)
}

// maskItem masks an item in DynamoDB's JSON. Its second argument is the same item in plain JSON, already masked, which says which
// attributes to mask. A list or a set is masked whole if any part of it is.
func maskItem(item, shown json.RawMessage) json.RawMessage {
	var typed map[string]object
	var plain object
	if json.Unmarshal(item, &typed) != nil || json.Unmarshal(shown, &plain) != nil {
		return encode(redact.Mark)
	}
	masked := map[string]any{}
	for name, value := range typed {
		switch text := string(plain[name]); {
		case text != "" && !strings.Contains(text, redact.Mark):
			masked[name] = value
		case strings.HasPrefix(text, "{"):
			masked[name] = object{"M": maskItem(value["M"], plain[name])}
		default:
			masked[name] = redact.Mark
		}
	}
	return encode(masked)
}

func only(fields object, names []string) object {
	kept := object{}
	for _, name := range names {
		if value, found := fields[name]; found {
			kept[name] = value
		}
	}
	return kept
}

func encode(value any) json.RawMessage {
	text, _ := message.Marshal(value) // every value here is a string or was just decoded
	return text
}
