package plan

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/siding-dlq/siding/shared/internal/duration"
)

// rawText returns the text of a single value exactly as it was written, whatever type YAML would give
// it.
func (f *field) rawText(want string) (text string, ok bool) {
	switch {
	case !f.isSet():
	case !f.is(yaml.ScalarNode):
		f.refuse("must be %s, not %s", want, describe(f.node))
	case !strings.HasPrefix(f.node.ShortTag(), "!!") || f.node.ShortTag() == "!!binary":
		f.refuse("has the tag %s, which a stage file does not evaluate", quote(f.node.Tag))
	default:
		return f.node.Value, true
	}
	return "", false
}

// scalar is like rawText, but refuses an empty value.
func (f *field) scalar(want string) (text string, ok bool) {
	text, ok = f.rawText(want)
	if ok && (text == "" || isNull(f.node)) {
		f.refuse("has no value; give %s", want)
		return "", false
	}
	return text, ok
}

// format is what a piece of text must look like.
type format struct {
	// pattern compiles on first use. Compiling them all would slow the start of every CLI command.
	pattern func() *regexp.Regexp
	want    string
}

func newFormat(pattern, want string) format {
	return format{sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) }), want}
}

func (f *field) text(as format) string {
	text, ok := f.scalar(as.want)
	if ok && !as.pattern().MatchString(text) {
		f.refuse("must be %s, not %s", as.want, quote(text))
		return ""
	}
	return text
}

// texts reads a list that needs at least one element.
func (f *field) texts(as format) []string {
	texts := collect(f.items(), func(item *field) string { return item.text(as) })
	if len(texts) == 0 && !f.failed {
		f.refuse("needs a list of one or more, each %s", as.want)
	}
	return texts
}

// oneOf reads a value that must be one of the choices.
func oneOf[T ~string](f *field, fallback T, choices ...T) T {
	names := asStrings(choices)
	text, ok := f.scalar("one of " + strings.Join(names, ", "))
	if ok && slices.Contains(names, text) {
		return T(text)
	}
	if ok {
		f.refuse("cannot be %s; %s", quote(text), hint(text, names))
	}
	return fallback
}

func asStrings[T ~string](values []T) []string {
	return collect(values, func(v T) string { return string(v) })
}

// collect returns what get gives for each item.
func collect[T, U any](items []T, get func(T) U) (all []U) {
	for _, item := range items {
		all = append(all, get(item))
	}
	return all
}

func (f *field) boolean(fallback bool) bool {
	text, ok := f.scalar("true or false")
	switch {
	case !ok:
	case strings.EqualFold(text, "true"):
		return true
	case strings.EqualFold(text, "false"):
		return false
	default:
		f.refuse("must be true or false, not %s", quote(text))
	}
	return fallback
}

func (f *field) integer(fallback, least, most int) int {
	text, ok := f.scalar("a whole number")
	if !ok {
		return fallback
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		f.refuse("must be a whole number from %d to %d, not %s", least, most, quote(text))
		return fallback
	}
	return n
}

func (f *field) number(fallback, least, most float64) float64 {
	text, ok := f.scalar("a number")
	if !ok {
		return fallback
	}
	if n, err := strconv.ParseFloat(text, 64); err == nil && n >= least && n <= most {
		return n
	}
	f.refuse("must be a number from %g to %g, not %s", least, most, quote(text))
	return fallback
}

// step is the unit that a duration must be a whole number of.
type step struct {
	size   time.Duration
	plural string
	// suffix and meaning name the unit to suggest when the user writes a number without one.
	suffix, meaning string
}

var (
	inMilliseconds = step{time.Millisecond, "milliseconds", "s", "seconds"}
	inSeconds      = step{time.Second, "seconds", "s", "seconds"}
	inHours        = step{time.Hour, "hours", "h", "hours"}
	inDays         = step{day, "days", "d", "days"}
)

var bareNumber = regexp.MustCompile(`^\d{1,12}(\.\d{1,3})?$`)

func (f *field) durationIn(unit step, fallback, least, most time.Duration) time.Duration {
	text, ok := f.scalar("a duration such as 30" + unit.suffix)
	if !ok {
		return fallback
	}
	d, err := duration.Parse(text)
	switch {
	case bareNumber.MatchString(text):
		f.refuse("needs a unit: write %s%s if you mean %s", text, unit.suffix, unit.meaning)
	case err != nil:
		f.refuse("%v", err)
	case d < least || d > most:
		f.refuse("must be from %s to %s, not %s", FormatDuration(least), FormatDuration(most), FormatDuration(d))
	case d%unit.size != 0:
		f.refuse("must be a whole number of %s, not %s", unit.plural, FormatDuration(d))
	default:
		return d
	}
	return fallback
}

func (f *field) duration(fallback, least, most time.Duration) time.Duration {
	return f.durationIn(inSeconds, fallback, least, most)
}

func (f *field) days(fallback int) int {
	const century = 36500 * day
	return int(f.durationIn(inDays, time.Duration(fallback)*day, day, century) / day)
}
