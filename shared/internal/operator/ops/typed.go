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

// TypedFilter is a Filter as text, from flags or a URL. An empty field matches everything.
type TypedFilter struct {
	IDs                            []string
	Consumer, Cause, Key, Contains string
	// Since and Until take the forms in TimeExamples. A date as Until includes that day.
	Since, Until      string
	Where             string
	Reasons, Statuses []string
	Errors            []string
	// Attributes are each NAME=VALUE.
	Attributes []string
}

// FilterError reports an invalid field of a TypedFilter.
type FilterError struct {
	// Part is id, error, attr, reason, status, since, until or where.
	Part string
	Err  error
}

func (e *FilterError) Error() string { return e.Part + ": " + e.Err.Error() }

func (e *FilterError) Unwrap() error { return e.Err }

// Parse validates t and returns its Filter, or a *FilterError. A time with no zone
// uses the zone of now.
func (t TypedFilter) Parse(now time.Time) (Filter, error) {
	f := Filter{Consumer: t.Consumer, Cause: t.Cause, Errors: t.Errors, Key: t.Key, Contains: t.Contains, Zone: now.Location(), Unsearched: new(int)}
	for _, id := range t.IDs {
		f.IDs = append(f.IDs, TrimID(id))
	}
	if slices.Contains(f.IDs, "") {
		return f, &FilterError{"id", errors.New("it is empty: `siding ls` lists them")}
	}
	if id := TrimID(t.Cause); causeID.MatchString(id) {
		f.Cause = id
	}
	if slices.Contains(t.Errors, "") {
		return f, &FilterError{"error", errors.New("it is empty")}
	}
	for _, pair := range t.Attributes {
		name, value, _ := strings.Cut(pair, "=")
		if name == "" || value == "" {
			return f, &FilterError{"attr", fmt.Errorf("%q is not NAME=VALUE", pair)}
		}
		f.Attributes = append(f.Attributes, message.Attribute{Name: name, Value: value})
	}
	var err error
	if f.Reasons, err = choose(t.Reasons, letter.Reasons()); err != nil {
		return f, &FilterError{"reason", err}
	}
	if f.Statuses, err = choose(t.Statuses, Statuses()); err != nil {
		return f, &FilterError{"status", err}
	}
	if f.Since, _, err = parseTime(t.Since, now); err != nil {
		return f, &FilterError{"since", err}
	}
	if _, f.Until, err = parseTime(t.Until, now); err != nil {
		return f, &FilterError{"until", err}
	}
	if !f.Until.IsZero() && !f.Since.Before(f.Until) {
		return f, &FilterError{"since", fmt.Errorf("%s must be before the end, %s", f.Since.Format(time.RFC3339), f.Until.Format(time.RFC3339))}
	}
	if t.Where != "" {
		if f.Where, err = where.Compile(t.Where); err != nil {
			return f, &FilterError{"where", err}
		}
	}
	return f, nil
}

var causeID = regexp.MustCompile(`^[0-9a-f]{10}$`)

// A whole RabbitMQ ID ends in a checksum, as a Kafka ID does. Its producer chose its start,
// which may really be white space.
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

func choose[T ~string](typed []string, choices []T) ([]T, error) {
	var chosen []T
	for _, text := range typed {
		choice := T(strings.ToLower(strings.TrimSpace(text)))
		if !slices.Contains(choices, choice) {
			return nil, fmt.Errorf("it cannot be %q: choose from %s", text, Join(choices))
		}
		chosen = append(chosen, choice)
	}
	return chosen, nil
}
