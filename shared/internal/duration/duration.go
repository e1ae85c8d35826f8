// Package duration reads and writes durations as a stage file has them, with days.
package duration

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Five digits of days fit in a time.Duration.
var syntax = regexp.MustCompile(`^(?:(\d{1,5})d)?((?:\d{1,9}(?:\.\d{1,9})?(?:ms|s|m|h))*)$`)

// Parse reads a duration as Go writes it, or with days: 30s, 1h30m, 14d.
func Parse(text string) (time.Duration, error) {
	if match := syntax.FindStringSubmatch(text); match != nil && text != "" {
		days, _ := strconv.Atoi(match[1])
		rest, err := time.ParseDuration("0s" + match[2])
		if total := time.Duration(days)*day + rest; err == nil && total >= 0 {
			return total, nil
		}
	}
	return 0, fmt.Errorf("%.80q is not a duration such as 30s, 5m, 12h or 14d", text)
}

// Format writes d as Parse reads it.
func Format(d time.Duration) string {
	var text strings.Builder
	for _, unit := range []struct {
		size   time.Duration
		suffix string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if d >= unit.size {
			text.WriteString(strconv.FormatInt(int64(d/unit.size), 10) + unit.suffix)
			d %= unit.size
		}
	}
	if d != 0 || text.Len() == 0 {
		text.WriteString(d.String())
	}
	return text.String()
}
