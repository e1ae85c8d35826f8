package plan

import (
	"time"

	"github.com/siding-dlq/siding/shared/internal/duration"
)

const day = 24 * time.Hour

// FormatDuration writes d as a stage file would.
func FormatDuration(d time.Duration) string { return duration.Format(d) }

func ceilSeconds(d time.Duration) time.Duration { return (d + time.Second - 1).Truncate(time.Second) }
