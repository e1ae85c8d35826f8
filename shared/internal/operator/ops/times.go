package ops

import (
	"fmt"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/duration"
)

// timeExamples shows the ways to write a time.
const timeExamples = "2h, 7d, yesterday, 2026-12-31, 2026-12-31 14:30 or RFC 3339"

// ageWords shortens an age as the console prints it, such as "5 min ago", to a duration.
var ageWords = strings.NewReplacer(" ago", "", " days", "d", " day", "d", " h", "h", " min", "m", " s", "s")

// parseTime returns the start and end of the day that text names. For an instant, both
// are that instant.
func parseTime(text string, now time.Time) (start, end time.Time, err error) {
	text = strings.Join(strings.Fields(text), " ")
	switch strings.ToLower(text) {
	case "now":
		return now, now, nil
	case "today":
		text = now.Format(time.DateOnly)
	case "yesterday":
		text = now.AddDate(0, 0, -1).Format(time.DateOnly)
	}
	if ago, err := duration.Parse(ageWords.Replace(strings.ToLower(text))); err == nil {
		return now.Add(-ago), now.Add(-ago), nil
	}
	if day, err := time.ParseInLocation(time.DateOnly, text, now.Location()); err == nil {
		return day, day.AddDate(0, 0, 1), nil
	}
	moment, err := parseMoment(text, now.Location())
	return moment, moment, err
}

// parseMoment reads a date and a time of day, with or without a zone.
func parseMoment(text string, here *time.Location) (time.Time, error) {
	joined := strings.ToUpper(strings.Replace(text, " ", "T", 1))
	for _, clock := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04"} {
		for _, offset := range []string{"", "Z07:00", " Z07:00", " Z0700", " Z07"} {
			if moment, err := time.ParseInLocation(clock+offset, joined, here); err == nil {
				return moment, nil
			}
		}
		if moment, err := time.ParseInLocation(clock+" MST", joined, here); err == nil {
			// Package time treats an unknown zone name as UTC, so refuse such names.
			if name, _ := moment.Zone(); moment.Location() != here && name != "UTC" && name != "GMT" {
				return time.Time{}, fmt.Errorf("%s is not this machine's time zone: give its offset instead, such as +01:00", name)
			}
			return moment, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time such as %s", text, timeExamples)
}
