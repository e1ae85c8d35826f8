package sns

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
)

// maxBytes is the size limit of a message with its attributes. It is also the limit of a whole batch.
const maxBytes = 256 << 10

var (
	typePattern   = regexp.MustCompile(`^(String|Number|Binary)(\..+)?$`)
	numberPattern = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
)

// entry is one message of a Publish or PublishBatch call.
type entry struct {
	id, body, structure string
	// These are nil if they were left out.
	groupID, deduplicationID *string
	attributes               map[string]attribute
}

type attribute struct{ dataType, value string }

func (a attribute) is(base string) bool { return strings.HasPrefix(a.dataType, base) }

func readEntry(form url.Values, prefix string) entry {
	optional := func(name string) *string {
		if !form.Has(prefix + name) {
			return nil
		}
		return new(form.Get(prefix + name))
	}
	e := entry{
		id: form.Get(prefix + "Id"), body: form.Get(prefix + "Message"), structure: form.Get(prefix + "MessageStructure"),
		groupID: optional("MessageGroupId"), deduplicationID: optional("MessageDeduplicationId"), attributes: map[string]attribute{},
	}
	for n := 1; ; n++ {
		at := fmt.Sprintf("%sMessageAttributes.entry.%d.", prefix, n)
		if !form.Has(at + "Name") {
			return e
		}
		a := attribute{form.Get(at + "Value.DataType"), form.Get(at + "Value.StringValue")}
		if a.is("Binary") {
			a.value = "" // bad base64 leaves the value empty, which check refuses
			if value, err := base64.StdEncoding.DecodeString(form.Get(at + "Value.BinaryValue")); err == nil {
				a.value = string(value)
			}
		}
		e.attributes[form.Get(at+"Name")] = a
	}
}

// bodyFor returns what a subscriber with the given protocol receives.
func (e entry) bodyFor(protocol string) string {
	if e.structure == "" {
		return e.body
	}
	var bodies map[string]string
	_ = json.Unmarshal([]byte(e.body), &bodies) // SNS ignores a non-string value, and check refuses invalid JSON
	return cmp.Or(bodies[protocol], bodies["default"])
}

func (e entry) size() int {
	size := len(e.body)
	for name, a := range e.attributes {
		size += len(name) + len(a.dataType) + len(a.value)
	}
	return size
}

func (e entry) check(fifo bool) *apiError {
	isToken := func(id *string) bool { return id != nil && fakesqs.TokenPattern.MatchString(*id) }
	switch {
	case e.body == "":
		return invalid("Empty message")
	case e.size() > maxBytes:
		return invalid("Message too long")
	case !utf8.ValidString(e.body):
		return invalid("Message must be UTF-8")
	case e.structure != "" && e.structure != "json":
		return invalid("MessageStructure must be json")
	case e.bodyFor("default") == "":
		return invalid("Message Structure - No default entry in JSON message body")
	case (fifo || e.groupID != nil) && !isToken(e.groupID):
		return invalid("MessageGroupId, which a FIFO topic requires, has 1 to 128 ASCII letters, digits or punctuation marks")
	case fifo && !isToken(e.deduplicationID):
		return invalid("MessageDeduplicationId, which this topic requires, has 1 to 128 ASCII letters, digits or punctuation marks")
	case !fifo && e.deduplicationID != nil:
		return invalid("MessageDeduplicationId is not valid for this topic type")
	}
	for name, a := range e.attributes {
		switch {
		case !fakesqs.ValidAttributeName(name):
			return refuse("ParameterValueInvalid", "The message attribute name %q is not allowed.", name)
		case !typePattern.MatchString(a.dataType):
			return refuse("ParameterValueInvalid", "The message attribute %q must have the type String, Number or Binary.", name)
		case a.value == "" || a.is("Number") && !numberPattern.MatchString(a.value):
			return refuse("ParameterValueInvalid", "The message attribute %q must have a value of its type.", name)
		}
	}
	return nil
}
