package ops

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/siding-dlq/siding/shared/internal/adopt"
	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/operator/where"
	"github.com/siding-dlq/siding/shared/internal/redact"
)

// These limit what Common reads and keeps, so that its time and memory are bounded on any archive.
const (
	sampleLetters, sampleObjects, sampleBytes = 10_000, 200, 64 << 20
	maxLetterFields, maxFields                = 200, 2000
	maxValueBytes                             = 100
)

const (
	// minSharing is the minimum number of letters that must share a value for Common to list it.
	minSharing = 3
	// A value stands out if at least minShare of the letters have it. Its share must also be at least minExcess times
	// the average share of the field's values.
	minShare, minExcess = 0.2, 1.5
	// Common lists at most maxVarying values of fields that vary, and at most maxCommon values in all.
	maxVarying, maxCommon = 6, 10
	// maxExplained is the most groups that ExplainGroups explains.
	maxExplained = 5
)

// CommonValue is a field's value that many of the selected letters share.
type CommonValue struct {
	// Field is the field's name, in the form that ParseField accepts.
	Field string          `json:"field"`
	Value json.RawMessage `json:"value"`
	// Count is how many letters have the value, and Of is how many were read. A large selection is only sampled.
	Count int `json:"count"`
	Of    int `json:"of"`
}

// Share returns a text such as "98%". It is 100% only if every letter has the value.
func (c CommonValue) Share() string { return fmt.Sprint(100*c.Count/c.Of, "%") }

// Filter returns the name and the value of the filter that selects the letters with this value.
func (c CommonValue) Filter() (name, value string) {
	if attribute, ok := strings.CutPrefix(c.Field, attributePrefix); ok {
		_ = json.Unmarshal(c.Value, &value) // an attribute's value is a string
		return "attr", attribute + "=" + value
	}
	return "where", where.Equals(c.Field, string(c.Value))
}

// ExplainGroups sets Common in the largest groups whose letters have no recorded error, such as letters that SQS
// redrove. f must be the filter that found the groups.
func (v View) ExplainGroups(ctx context.Context, f Filter, groups []Group) (err error) {
	if f.Unsearched = nil; f.Cause != "" && !slices.ContainsFunc(groups, func(g Group) bool { return g.CauseID == f.Cause }) {
		f.Errors = append(slices.Clip(f.Errors), f.Cause)
	}
	for i, left := 0, maxExplained; i < len(groups) && left > 0 && err == nil; i++ {
		// There is no example if the credentials may not read letters.
		if g := &groups[i]; adopt.HasNoError(g.Cause) && g.Count >= minSharing && g.Example.ID != "" {
			var list []Listed
			f.Cause, left = g.CauseID, left-1
			if list, _, err = v.Stage.List(ctx, f); err == nil { // Groups has reported any damage
				g.Common, err = v.Common(ctx, list)
			}
		}
	}
	return err
}

// Common returns the field and attribute values that stand out among the listed letters. Values of fields that
// vary come first, ordered by count. Values that every letter has come last. It leaves out masked values, times,
// and ids of the message itself.
func (v View) Common(ctx context.Context, list []Listed) ([]CommonValue, error) {
	if len(list) < minSharing {
		return nil, nil
	}
	counts, read, errEnough := valueCounts{fields: map[string]*fieldCounts{}, seed: maphash.MakeSeed()}, 0, errors.New("enough was read")
	q := archive.Query{Places: sampleOf(list), SkipMissing: true}
	err := v.Stage.search(Filter{}).loadParts(ctx, q, (*archive.Entry).Letter, func(stored archive.Stored) error {
		l, c := v.mayShow(Letter{Letter: stored.Letter})
		counts.add(c)
		if read += len(l.Message.Body); read > sampleBytes {
			return errEnough
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}
	return counts.standingOut(), nil
}

// sampleOf returns the letters' places. If there are many, it returns a sample from across the archive.
func sampleOf(list []Listed) []archive.Place {
	byObject := map[string][]archive.Place{}
	for _, l := range list {
		byObject[l.place.Object] = append(byObject[l.place.Object], l.place)
	}
	var places []archive.Place
	for _, object := range pick(slices.Sorted(maps.Keys(byObject)), sampleObjects) {
		places = append(places, byObject[object]...)
	}
	return pick(places, sampleLetters)
}

// pick returns at most n of the values. It shuffles them so that a repeating pattern cannot bias the sample. The
// seed is fixed, so the result is repeatable.
func pick[T any](values []T, n int) []T {
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(values), func(i, j int) { values[i], values[j] = values[j], values[i] })
	return values[:min(len(values), n)]
}

// valueCounts counts the values of each field.
type valueCounts struct {
	letters int
	fields  map[string]*fieldCounts
	seed    maphash.Seed
}

// fieldCounts counts one field's values by their hashes, and keeps the text of only the most common.
type fieldCounts struct {
	letters  int
	byValue  map[uint64]int
	top      string
	topCount int
}

func (c *valueCounts) add(letter contents) {
	c.letters++
	counted := map[string]bool{} // a header may be repeated
	for _, a := range letter.attributes {
		// Skip attributes that the attr filter could not select.
		selectable := a.Value != "" && !strings.Contains(a.Name, "=") && utf8.ValidString(a.Value) && !strings.ContainsFunc(a.Value, unicode.IsControl)
		if selectable && !counted[a.Name] {
			counted[a.Name] = true
			c.count(attributePrefix+a.Name, quote(a.Value))
		}
	}
	fields := 0
	for path, value := range letter.body.Scalars() {
		if fields++; fields > maxLetterFields {
			break
		}
		c.count(path, value)
	}
}

func (c *valueCounts) count(field, value string) {
	if c.fields[field] == nil && len(c.fields) < maxFields {
		c.fields[field] = &fieldCounts{byValue: map[uint64]int{}}
	}
	f, hash := c.fields[field], maphash.String(c.seed, value)
	if f == nil {
		return
	}
	f.letters++
	if f.byValue[hash]++; f.byValue[hash] > f.topCount && len(value) <= maxValueBytes {
		f.top, f.topCount = value, f.byValue[hash]
	}
}

func (c *valueCounts) standingOut() []CommonValue {
	var varying, constant []CommonValue
	for name, f := range c.fields {
		distinct := len(f.byValue)
		if f.letters < c.letters {
			distinct++ // a missing field counts as one more distinct value
		}
		value, share := CommonValue{name, json.RawMessage(f.top), f.topCount, c.letters}, float64(f.topCount)/float64(c.letters)
		switch {
		case f.topCount < minSharing, strings.Contains(f.top, redact.Mark), isOwnID(name), isTime(name, f.top):
		case distinct == 1:
			constant = append(constant, value)
		case share >= minShare && share*float64(distinct) >= minExcess:
			varying = append(varying, value)
		}
	}
	mostFirst := func(a, b CommonValue) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Field, b.Field))
	}
	slices.SortFunc(varying, mostFirst)
	slices.SortFunc(constant, mostFirst)
	common := append(varying[:min(len(varying), maxVarying)], constant...)
	return common[:min(len(common), maxCommon)]
}

var (
	// ownID matches the ids of a message and of the request that sent it. An id of something that
	// many messages are about, such as tenant_id or customer.id, is worth listing.
	ownID    = regexp.MustCompile(`(?i)(^(attr:)?|(message|msg|event|request|trace|span|correlation|conversation|execution|batch)[_.-]?)(uu)?id("\])?$|traceparent`)
	timeText = regexp.MustCompile(`^"\d{4}-\d\d-\d\d[T ]\d\d:\d\d`)
	timeName = regexp.MustCompile(`(?i:time|date|created|updated|(\b|_)(at|ts)\b)|[a-z]At\b`)
	// epoch matches seconds, milliseconds, microseconds and nanoseconds since 1970.
	epoch = regexp.MustCompile(`^"?[12]\d{9}(\d{3}){0,3}(\.\d+)?"?$`)
)

func isOwnID(field string) bool { return ownID.MatchString(field) }

func isTime(field, value string) bool {
	return timeText.MatchString(value) || (timeName.MatchString(field) && epoch.MatchString(value))
}
