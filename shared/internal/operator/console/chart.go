package console

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

// colours is how many causes get their own colour in the chart. The remaining causes share one extra colour.
const colours = 5

func colourOf(rank int) string { return fmt.Sprint("s", min(rank, colours)) }

// percent is a position or length in a chart. Percentages let the chart fit any width
// without scaling its labels.
type percent float64

func (p percent) String() string { return fmt.Sprintf("%.2f%%", float64(p)) }

func share(part, whole int) percent { return 100 * percent(part) / percent(max(whole, 1)) }

type block struct {
	X, Y, Width, Height percent
	Colour              string
}

// chart is letters over time, stacked by cause.
type chart struct {
	Step, Zone string
	Bars       []bar
	Rules      []rule
}

type bar struct {
	X, Width percent
	// Label is the axis label, which only some bars have. Title is the tooltip.
	Label, Title, URL string
	// Minor labels are hidden on a narrow screen.
	Minor  bool
	Blocks []block
}

type rule struct {
	Y     percent
	Count int
}

const barsPerLabel = 4

// chartOf draws the groups that the search s found. The filter f is the parsed form of s.
func chartOf(groups []ops.Group, s search, f ops.Filter) (c chart) {
	if len(groups) == 0 {
		return c
	}
	h := groups[0].Histogram
	bars, step := len(h.Counts), time.Duration(h.StepSeconds)*time.Second
	stacks, totals := make([][colours + 1]int, bars), make([]int, bars)
	for rank, g := range groups {
		for i, n := range g.Histogram.Counts {
			stacks[i][min(rank, colours)] += n
			totals[i] += n
		}
	}
	top := roundUp(slices.Max(totals))
	// All bars span the same duration, even across a clock change, so all labels use the last bar's UTC offset.
	zone := time.FixedZone(slices.MinFunc([]time.Time{time.Now(), h.Start.Add(time.Duration(bars)*step - 1)}, time.Time.Compare).Local().Zone())
	c.Step, c.Zone = describeStep(step), zone.String()
	c.Rules = []rule{{0, top}, {50, top / 2}, {100, 0}}
	for i, stack := range stacks {
		from := h.Start.Add(time.Duration(i) * step).In(zone)
		b := bar{X: share(i, bars), Width: share(1, bars), Title: counted(totals[i], "letter") + " from " + clock(from)}
		if i%barsPerLabel == 0 {
			b.Label, b.Minor = from.Format(labelLayout(step)), i%(2*barsPerLabel) != 0
		}
		if totals[i] > 0 {
			b.URL = barURL(s, f, from, from.Add(step))
		}
		y := percent(100)
		for rank, n := range stack {
			if n > 0 {
				height := max(share(n, top), 1) // one letter beside thousands still shows
				y -= height
				b.Blocks = append(b.Blocks, block{b.X + b.Width/10, y, b.Width * 0.8, height, colourOf(rank)})
			}
		}
		c.Bars = append(c.Bars, b)
	}
	return c
}

// barURL returns the URL that lists a bar's letters. It clips the bar to the search's time range, because the first and
// last bars can extend beyond that range.
func barURL(s search, f ops.Filter, since, until time.Time) string {
	if f.Since.After(since) {
		since = f.Since
	}
	if !f.Until.IsZero() && f.Until.Before(until) {
		until = f.Until
	}
	return s.URL("/letters", "since", since.Format(time.RFC3339Nano), "until", until.Format(time.RFC3339Nano))
}

// roundUp returns a round, even number that is at least n, for the top of the axis.
func roundUp(n int) int {
	for scale := 1; ; scale *= 10 {
		for _, top := range []int{2, 4, 6, 8, 10, 12, 16} {
			if top*scale >= n {
				return top * scale
			}
		}
	}
}

const day = 24 * time.Hour

func describeStep(step time.Duration) string {
	size, unit := time.Second, "second"
	switch {
	case step >= day:
		size, unit = day, "day"
	case step >= time.Hour:
		size, unit = time.Hour, "hour"
	case step >= time.Minute:
		size, unit = time.Minute, "minute"
	}
	return strings.TrimPrefix(counted(int(step/size), unit), "1 ")
}

func labelLayout(step time.Duration) string {
	switch {
	case step >= day:
		return "Jan 2"
	case step > time.Hour:
		return "Jan 2 15:04"
	case step >= time.Minute:
		return "15:04"
	default:
		return time.TimeOnly
	}
}

// sparkOf draws one cause's sparkline, scaled to its own maximum.
func sparkOf(h ops.Histogram) (blocks []block) {
	top := slices.Max(h.Counts)
	for i, n := range h.Counts {
		if n > 0 {
			height := max(share(n, top), 10)
			blocks = append(blocks, block{X: share(i, len(h.Counts)), Y: 100 - height, Width: share(1, len(h.Counts)) * 0.75, Height: height})
		}
	}
	return blocks
}
