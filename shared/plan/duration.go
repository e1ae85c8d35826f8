package plan

import (
	"time"

	"github.com/siding-dlq/siding/shared/internal/duration"
)

const day = 24 * time.Hour

// ParseDuration reads a duration as Go writes it, or with days: 30s, 1h30m, 14d.
func ParseDuration(text string) (time.Duration, error) { return duration.Parse(text) }

// FormatDuration writes d as a stage file would.
func FormatDuration(d time.Duration) string { return duration.Format(d) }

func ceilSeconds(d time.Duration) time.Duration { return (d + time.Second - 1).Truncate(time.Second) }
