package ops

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/operator/where"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/plan"
)

// TypedFilter is a Filter as text, from flags or a URL. An empty field matches everything.
type TypedFilter struct {
	IDs                            []string
	Consumer, Cause, Key, Contains string
	// Since and Until take the forms in TimeExamples. A date as Until includes that day.
	Since, Until      string
	Where             string
	Reasons, Statuses []string
}

// FilterError reports an invalid field of a TypedFilter.
type FilterError struct {
	// Part is id, reason, status, since, until or where.
	Part string
	Err  error
}

func (e *FilterError) Error() string { return e.Part + ": " + e.Err.Error() }

func (e *FilterError) Unwrap() error { return e.Err }

// Parse validates t and returns its Filter, or a *FilterError. A time with no zone
// uses the zone of now.
func (t TypedFilter) Parse(now time.Time) (Filter, error) {
	f := Filter{IDs: t.IDs, Consumer: t.Consumer, Cause: t.Cause, Key: t.Key, Contains: t.Contains}
	if slices.Contains(t.IDs, "") {
		return f, &FilterError{"id", errors.New("it is empty: `siding ls` lists them")}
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

// Join lists values for people to read.
func Join[T ~string](values []T) string { return strings.Join(Texts(values), ", ") }

// Texts converts values to plain strings.
func Texts[T ~string](values []T) []string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = string(v)
	}
	return texts
}

// TimeExamples shows the ways to write a time.
const TimeExamples = "2h, 7d, yesterday, 2026-12-31, 2026-12-31 14:30 or RFC 3339"

var momentLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04"}

// parseTime returns the start and end of the day that text names. For an instant, both
// are that instant. Empty text gives zero times.
func parseTime(text string, now time.Time) (start, end time.Time, err error) {
	if text == "" {
		return time.Time{}, time.Time{}, nil
	}
	text = strings.ToLower(strings.TrimSpace(text))
	switch text {
	case "now":
		return now, now, nil
	case "today":
		text = now.Format(time.DateOnly)
	case "yesterday":
		text = now.AddDate(0, 0, -1).Format(time.DateOnly)
	}
	if ago, err := plan.ParseDuration(strings.TrimSuffix(text, " ago")); err == nil {
		return now.Add(-ago), now.Add(-ago), nil
	}
	if day, err := time.ParseInLocation(time.DateOnly, text, now.Location()); err == nil {
		return day, day.AddDate(0, 0, 1), nil
	}
	for _, layout := range momentLayouts {
		if moment, err := time.ParseInLocation(layout, strings.ToUpper(strings.Replace(text, " ", "T", 1)), now.Location()); err == nil {
			return moment, moment, nil
		}
	}
	return time.Time{}, time.Time{}, fmt.Errorf("%q is not a time such as %s", text, TimeExamples)
}
