package ops

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/siding-dlq/siding/shared/internal/operator/where"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// FilterField is one field of a Filter, as a flag of the CLI and a parameter in the console's URLs.
type FilterField struct {
	Name string
	// Usage is the flag's help. A field with none has no flag.
	Usage string
	// Repeats is true if the field may be given several times.
	Repeats bool
	// Choices, if set, are the only values. Several may be joined by commas.
	Choices []string

	// inSummary is true if the summaries hold the data that the field filters on.
	inSummary bool
	// byContent is true if the field filters on the content of a message or its errors, and not on the state of its latest
	// letter.
	byContent bool
	isSet     func(Filter) bool
	// add puts one value, which is not empty, into a Filter.
	add func(f *Filter, text string, now time.Time) error
}

// FilterFields lists every field of a Filter.
var FilterFields = []FilterField{{
	Name:  "id",
	isSet: func(f Filter) bool { return len(f.IDs) > 0 },
	add: func(f *Filter, text string, _ time.Time) error {
		if f.IDs = append(f.IDs, TrimID(text)); TrimID(text) == "" {
			return errEmpty
		}
		return nil
	},
}, {
	Name: "consumer", Usage: "only letters of the consumer `NAME`", inSummary: true, byContent: true,
	isSet: func(f Filter) bool { return f.Consumer != "" },
	add:   func(f *Filter, text string, _ time.Time) error { f.Consumer = text; return nil },
}, {
	Name: "status", Usage: "only these `STATUSES`: " + Join(Statuses()), Choices: Texts(Statuses()), inSummary: true,
	isSet: func(f Filter) bool { return len(f.Statuses) > 0 },
	add:   func(f *Filter, text string, _ time.Time) error { return choose(&f.Statuses, text, Statuses()) },
}, {
	Name: "reason", Usage: "only these `REASONS`: " + Join(letter.Reasons()), Choices: Texts(letter.Reasons()), inSummary: true,
	isSet: func(f Filter) bool { return len(f.Reasons) > 0 },
	add:   func(f *Filter, text string, _ time.Time) error { return choose(&f.Reasons, text, letter.Reasons()) },
}, {
	Name: "cause", Usage: "only this cause: its id, or `TEXT` in the error", inSummary: true,
	isSet: func(f Filter) bool { return f.Cause != "" },
	add: func(f *Filter, text string, _ time.Time) error {
		if f.Cause = TrimID(text); !causeID.MatchString(f.Cause) {
			f.Cause = text
		}
		return nil
	},
}, {
	Name: "error", Usage: "only errors that contain this `TEXT`; may be repeated", Repeats: true, byContent: true,
	isSet: func(f Filter) bool { return len(f.Errors) > 0 },
	add:   func(f *Filter, text string, _ time.Time) error { f.Errors = append(f.Errors, text); return nil },
}, {
	Name: "key", Usage: "only messages with this `KEY`", byContent: true,
	isSet: func(f Filter) bool { return f.Key != "" },
	add:   func(f *Filter, text string, _ time.Time) error { f.Key = text; return nil },
}, {
	Name: "attr", Usage: "only messages with this attribute or header, as `NAME=VALUE`; may be repeated", Repeats: true, byContent: true,
	isSet: func(f Filter) bool { return len(f.Attributes) > 0 },
	add: func(f *Filter, text string, _ time.Time) error {
		name, value, _ := strings.Cut(text, "=")
		if name == "" || value == "" {
			return fmt.Errorf("%q is not NAME=VALUE", text)
		}
		f.Attributes = append(f.Attributes, message.Attribute{Name: name, Value: value})
		return nil
	},
}, {
	Name: "contains", Usage: "only bodies that contain this `TEXT`", byContent: true,
	isSet: func(f Filter) bool { return f.Contains != "" },
	add:   func(f *Filter, text string, _ time.Time) error { f.Contains = text; return nil },
}, {
	Name: "where", Usage: "only JSON bodies that meet this `CONDITION`, such as 'customer.id == 42'", byContent: true,
	isSet: func(f Filter) bool { return f.Where != nil },
	add:   func(f *Filter, text string, _ time.Time) (err error) { f.Where, err = where.Compile(text); return err },
}, {
	Name: "since", Usage: "only failures from this `TIME` on: " + timeExamples, inSummary: true,
	isSet: func(f Filter) bool { return !f.Since.IsZero() },
	add: func(f *Filter, text string, now time.Time) (err error) {
		f.Since, _, err = parseTime(text, now)
		return err
	},
}, {
	Name: "until", Usage: "only failures before this `TIME`; a date includes that day", inSummary: true,
	isSet: func(f Filter) bool { return !f.Until.IsZero() },
	add: func(f *Filter, text string, now time.Time) (err error) {
		_, f.Until, err = parseTime(text, now)
		return err
	},
}}

// IsOfMessage reports whether the field depends only on the message itself, and so also works on a message that has not failed.
func (f FilterField) IsOfMessage() bool { return f.byContent && f.Name != "error" }

// usesOnly reports whether every field that f sets is allowed.
func (f Filter) usesOnly(allowed func(FilterField) bool) bool {
	return f.among == nil && !slices.ContainsFunc(FilterFields, func(field FilterField) bool { return field.isSet(f) && !allowed(field) })
}

// FilterError reports an invalid value of the field whose name is Part.
type FilterError struct {
	Part string
	Err  error
}

func (e *FilterError) Error() string { return e.Part + ": " + e.Err.Error() }

func (e *FilterError) Unwrap() error { return e.Err }

var errEmpty = errors.New("it is empty")

// ParseFilter returns the Filter with these values, by field name, or a *FilterError. A time
// with no zone uses the zone of now.
func ParseFilter(typed map[string][]string, now time.Time) (Filter, error) {
	f := Filter{Zone: now.Location(), Unsearched: new(int)}
	for _, field := range FilterFields {
		for _, text := range typed[field.Name] {
			if text == "" {
				return f, &FilterError{field.Name, errEmpty}
			}
			if err := field.add(&f, text, now); err != nil {
				return f, &FilterError{field.Name, err}
			}
		}
	}
	if !f.Until.IsZero() && !f.Since.Before(f.Until) {
		return f, &FilterError{"since", fmt.Errorf("%s must be before the end, %s", f.Since.Format(time.RFC3339), f.Until.Format(time.RFC3339))}
	}
	return f, nil
}

var causeID = regexp.MustCompile(`^[0-9a-f]{10}$`)

// These patterns distinguish a whole RabbitMQ ID from a Kafka ID. Both end in a checksum, but a RabbitMQ ID must not be trimmed,
// because its producer may have started it with white space.
var (
	checksumEnd = regexp.MustCompile(`-[0-9a-f]{8}(~\d+)?$`)
	kafkaEnd    = regexp.MustCompile(`-\d+-\d+-[0-9a-f]{8}$`)
)

// TrimID removes the white space and invisible characters that come with a pasted ID.
func TrimID(id string) string {
	if checksumEnd.MatchString(id) && !kafkaEnd.MatchString(id) {
		return id
	}
	return strings.TrimFunc(id, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

// choose appends the choices that a comma-separated list names.
func choose[T ~string](chosen *[]T, list string, choices []T) error {
	for text := range strings.SplitSeq(list, ",") {
		choice := T(strings.ToLower(strings.TrimSpace(text)))
		if !slices.Contains(choices, choice) {
			return fmt.Errorf("it cannot be %q: choose from %s", text, Join(choices))
		}
		*chosen = append(*chosen, choice)
	}
	return nil
}
