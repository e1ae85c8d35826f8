package ops

import (
	"context"
	"time"
)

// Trend says whether a cause is still happening. It is computed from all the cause's letters, ignoring any filter.
type Trend string

// The trends.
const (
	TrendNew     Trend = "new" // every letter is from the last hour
	TrendRising  Trend = "rising"
	TrendSteady  Trend = "steady"
	TrendFalling Trend = "falling"
	TrendStopped Trend = "stopped" // letters came in the last hour, and have ceased
	TrendQuiet   Trend = "quiet"   // no letter is from the last hour
)

// A cause has stopped once it has had no letter for three times the average gap between its letters. That wait is
// kept between minStopped and maxStopped.
const minStopped, maxStopped = 10 * time.Minute, 30 * time.Minute

// activity is when a cause's letters failed.
type activity struct {
	total, lastHour, hourBefore int
	// newest and oldest are the ages of the letters of the last two hours.
	newest, oldest time.Duration
}

func (a *activity) add(age time.Duration) {
	if a.total++; age >= 2*time.Hour {
		return
	}
	if a.lastHour+a.hourBefore == 0 {
		a.newest, a.oldest = age, age
	}
	if a.newest, a.oldest = min(a.newest, age), max(a.oldest, age); age < time.Hour {
		a.lastHour++
	} else {
		a.hourBefore++
	}
}

func (a *activity) trend() Trend {
	gap := (a.oldest - a.newest) / time.Duration(max(a.lastHour+a.hourBefore-1, 1))
	switch {
	case a.lastHour == 0:
		return TrendQuiet
	case a.newest > min(max(3*gap, minStopped), maxStopped):
		return TrendStopped
	case a.lastHour == a.total:
		return TrendNew
	case 2*a.lastHour > 3*a.hourBefore:
		return TrendRising
	case 3*a.lastHour < 2*a.hourBefore:
		return TrendFalling
	default:
		return TrendSteady
	}
}

// setTrends sets the groups' trends, from a second search that has no filter.
func (s *search) setTrends(ctx context.Context, byCause map[string]*Group) error {
	if len(byCause) == 0 {
		return nil
	}
	all := s.search(Filter{})
	all.now, all.views, all.misfiled = s.now, s.views, s.misfiled
	letters, err := latest(ctx, all, func(c *storedCopy) *Group { return byCause[c.head.CauseID] })
	if err != nil {
		return err
	}
	for at, g := range letters {
		if g != nil {
			g.activity.add(time.Duration(min(s.now.UnixMicro()-at.UnixMicro(), (2*time.Hour).Microseconds())) * time.Microsecond)
		}
	}
	for _, g := range byCause {
		g.Trend, g.LastHour, g.HourBefore = g.activity.trend(), g.activity.lastHour, g.activity.hourBefore
	}
	return nil
}
