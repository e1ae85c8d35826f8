package publisher

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"unicode/utf8"

	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/message"
)

// The largest message, with its attributes, for each kind of target.
const (
	MaxQueueBytes = sqsio.MaxBytes
	MaxTopicBytes = 256 << 10
	// MaxBrokerBytes keeps a message within the 6 MB of a Lambda event, where it is base64.
	MaxBrokerBytes = 4 << 20
)

// maxEventBytes is Lambda's 6 MiB, less ample room for the event's own fields.
const maxEventBytes = 6_000_000

const (
	maxAttributes    = 10
	maxAttributeName = 256
)

var (
	keySyntax         = regexp.MustCompile(`^[[:graph:]]{1,128}$`)
	attributeSyntax   = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
	reservedAttribute = regexp.MustCompile(`(?i)^(aws|amazon)\.`)
)

// BrokerSize returns a message's size as counted against MaxBrokerBytes. Each byte of a header counts as four, because Lambda
// delivers headers as lists of numbers.
func BrokerSize(m Outgoing) int {
	size := len(m.Key) + len(m.Body)
	for _, a := range m.Attributes {
		size += 4 * (len(a.Name) + len(a.Value))
	}
	return size
}

// CheckBrokerSize reports a message that Lambda could not deliver from a broker.
func CheckBrokerSize(m Outgoing) error {
	if BrokerSize(m) > MaxBrokerBytes {
		return fmt.Errorf("%w: it is over %d bytes, and Lambda could not deliver it", ErrTooLarge, MaxBrokerBytes)
	}
	if size := eventSize(m); size > maxEventBytes {
		return fmt.Errorf("%w: it takes up to %d bytes in a Lambda event, which holds 6 MB", ErrTooLarge, size)
	}
	return nil
}

// eventSize returns the most that a broker's message takes in a Lambda event. The key and body are
// base64, and a header is a JSON name with a list of signed numbers.
func eventSize(m Outgoing) int {
	size := base64.StdEncoding.EncodedLen(len(m.Key)) + base64.StdEncoding.EncodedLen(len(m.Body))
	for _, a := range m.Attributes {
		name, _ := json.Marshal(a.Name) // a string always encodes
		size += len(name) + len(`:{"bytes":[]},`) + len(a.Value)*len("-128,")
	}
	return size
}

// sizeOf returns a message's size as SQS and SNS count it.
func sizeOf(m Outgoing) int { return sqsio.OutgoingOf(m.message(), false).Size() }

// checkForSQS reports a message that SQS would refuse. A topic's messages are checked too, because they are delivered to SQS
// queues.
func checkForSQS(m Outgoing, fifo bool, service string, maxBytes int) error {
	switch {
	case m.Body == "":
		return errors.New("the body is empty, and SQS takes no empty message")
	case sizeOf(m) > maxBytes:
		return fmt.Errorf("%w: the body and attributes are over %s's limit of %d bytes", ErrTooLarge, service, maxBytes)
	case m.Key == "" && fifo:
		return ErrKeyNeeded
	case m.Key != "" && !keySyntax.MatchString(m.Key):
		return fmt.Errorf("the key %.200q is not 1 to 128 ASCII letters, digits and punctuation, without spaces", m.Key)
	case len(m.Attributes) > maxAttributes:
		return fmt.Errorf("there are %d attributes, counting one for each of a delay, a time to live and a routing key, and SQS takes %d",
			len(m.Attributes), maxAttributes)
	}
	for _, a := range m.Attributes {
		if err := checkAttribute(a); err != nil {
			return fmt.Errorf("the attribute %.80q %w", a.Name, err)
		}
	}
	if err := checkCharacters(m.Body); err != nil {
		return fmt.Errorf("the body %w", err)
	}
	return nil
}

func checkAttribute(a message.Attribute) error {
	switch {
	case len(a.Name) > maxAttributeName || !attributeSyntax.MatchString(a.Name):
		return fmt.Errorf("needs a name of up to %d letters, digits, hyphens and underscores, with single dots between", maxAttributeName)
	case reservedAttribute.MatchString(a.Name):
		return errors.New("has a prefix that SQS keeps for itself")
	case a.Value == "":
		return errors.New("is empty, and SQS takes no empty attribute")
	default:
		return checkCharacters(a.Value)
	}
}

func checkCharacters(text string) error {
	for offset := 0; offset < len(text); {
		if b := text[offset]; ' ' <= b && b < utf8.RuneSelf { // most bytes, and these need no decoding
			offset++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[offset:])
		if r == utf8.RuneError && size == 1 {
			return fmt.Errorf("is not UTF-8 at byte %d, and SQS carries only text: save it as UTF-8, or encode it as base64", offset)
		}
		if (r < ' ' && r != '\t' && r != '\n' && r != '\r') || r == 0xFFFE || r == 0xFFFF {
			return fmt.Errorf("has %U at byte %d, a character that SQS refuses", r, offset)
		}
		offset += size
	}
	return nil
}
