package ops

import (
	"cmp"
	"fmt"
	"net/url"
	"reflect"
	"testing"
	"time"

	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

var typedTimes = map[string]string{
	"now":                         "03-01 12:00 03-01 12:00",
	"90m":                         "03-01 10:30 03-01 10:30",
	"5 min ago":                   "03-01 11:55 03-01 11:55",
	"3 h ago":                     "03-01 09:00 03-01 09:00",
	"2 days ago":                  "02-27 12:00 02-27 12:00",
	"2026-01-05 14:30:00 EET":     "01-05 12:30 01-05 12:30",
	"2026-01-05 14:30:00 UTC":     "01-05 14:30 01-05 14:30",
	"2026-01-05 14:30:00 +03":     "01-05 11:30 01-05 11:30",
	"2026-01-05 14:30:00 +0545":   "01-05 08:45 01-05 08:45",
	"2d ago":                      "02-27 12:00 02-27 12:00",
	"Today":                       "02-28 22:00 03-01 22:00",
	"yesterday":                   "02-27 22:00 02-28 22:00",
	"2026-01-05":                  "01-04 22:00 01-05 22:00",
	"2026-01-05 14:30":            "01-05 12:30 01-05 12:30",
	"2026-01-05T14:30:00":         "01-05 12:30 01-05 12:30",
	"2026-01-05 14:30Z":           "01-05 14:30 01-05 14:30",
	"2026-01-05T14:30:00.5-01:00": "01-05 15:30 01-05 15:30",
}

func TestTimesAsPeopleTypeThem(t *testing.T) {
	now := noon.In(time.FixedZone("EET", 2*60*60))
	for typed, want := range typedTimes {
		start, end, err := parseTime(typed, now)
		require.NoError(t, err)
		assert.Equal(t, want, start.UTC().Format("01-02 15:04 ")+end.UTC().Format("01-02 15:04"), typed)
	}
}

func FuzzTime(f *testing.F) {
	for typed := range typedTimes {
		f.Add(typed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		if start, end, err := parseTime(typed, noon); err == nil {
			assert.Contains(t, []time.Duration{0, 24 * time.Hour}, end.Sub(start))
		}
	})
}

func TestAWrongFilterNamesItsPart(t *testing.T) {
	for query, part := range map[string]string{
		"id=": "id", "id=+%0A": "id", "reason=timeout,": "reason", "status=closed": "status",
		"since=2026-02-30": "since", "since=+": "since", "since=1h&until=2h": "since", "since=2026-01-05+14:30:00+PST": "since",
		"attr=tenant=": "attr", "error=": "error", "until=-1h": "until", "where=a+=+1": "where",
	} {
		typed, err := url.ParseQuery(query)
		require.NoError(t, err)
		_, err = ParseFilter(typed, noon)
		var wrong *FilterError
		if assert.ErrorAs(t, err, &wrong, query) {
			assert.Equal(t, part, wrong.Part)
		}
	}
}

// A part with no row would count as unset, so that a command would take a narrow filter for none.
func TestEachPartOfAFilterHasAField(t *testing.T) {
	examples := map[string]string{"status": "open", "reason": "rejected", "attr": "a=b", "where": "a == 1"}
	filled := map[string]bool{"Zone": true, "Unsearched": true, "among": true}
	for _, field := range FilterFields {
		f, err := ParseFilter(map[string][]string{field.Name: {cmp.Or(examples[field.Name], "1h")}}, noon)
		require.NoError(t, err)
		assert.False(t, f.IsZero(), field.Name)
		assert.True(t, f.usesOnly(func(other FilterField) bool { return other.Name == field.Name }), field.Name)
		for part, value := range reflect.ValueOf(f).Fields() {
			filled[part.Name] = filled[part.Name] || !value.IsZero()
		}
	}
	for part, has := range filled {
		assert.True(t, has, part)
	}
}

func TestAHistogramCoversAnySpan(t *testing.T) {
	for span := time.Duration(0); span < 50*365*24*time.Hour; span = span*3/2 + time.Second {
		h := newHistogram(noon.Add(-span), noon)
		assert.False(t, h.Start.After(noon.Add(-span)), span)
		assert.Greater(t, h.Start.Unix()+h.StepSeconds*int64(len(h.Counts)), noon.Unix(), span)
	}
}

func TestAPastedIDIsTrimmed(t *testing.T) {
	for pasted, want := range map[string]string{
		" 3f2a9c1e": "3f2a9c1e", "\ufeffa b\r\n": "a b", " m-0a1b2c3d\n": "m-0a1b2c3d", " m-0a1b2c3d": " m-0a1b2c3d",
		" c-t-0-7-0a1b2c3d": "c-t-0-7-0a1b2c3d",
	} {
		assert.Equal(t, want, TrimID(pasted))
	}
}

func TestADayBarStartsAtLocalMidnight(t *testing.T) {
	zone := time.FixedZone("IST", 5*3600+1800)
	h := newHistogram(noon.AddDate(0, 0, -20), noon.In(zone))
	assert.Equal(t, "02-06 00:00", h.Start.In(zone).Format("01-02 15:04"))
}

func TestARefusalHasANextStep(t *testing.T) {
	for code, says := range map[string]string{"ExpiredToken": "aws sso login", "AccessDeniedException": "operator policy", "InvalidClientTokenId": "AWS_PROFILE"} {
		assert.Contains(t, NextStep(fmt.Errorf("read: %w", &smithy.GenericAPIError{Code: code})), says)
	}
	assert.Empty(t, NextStep(ErrNotDeployed))
}
