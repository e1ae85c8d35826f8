package outage

import (
	"slices"
	"time"
)

// results are messages in the order in which they were sent.
type results []message

func (m message) isHandled() bool { return !m.handled.IsZero() }
func (m message) isHealthy() bool { return m.Fault == "" }

// lag is the seconds from a message's sending to the end of its successful run.
func (m message) lag() float64 { return m.handled.Sub(m.sent).Seconds() }

func (r results) where(keep func(message) bool) results {
	return slices.DeleteFunc(slices.Clone(r), func(m message) bool { return !keep(m) })
}

// letters counts the messages that were not handled. consumer.finish has checked that they are in the DLQ.
func (r results) letters() float64 { return float64(len(r) - len(r.where(message.isHandled))) }

func (r results) runsEach() float64 {
	runs := 0
	for _, m := range r {
		runs += m.runs
	}
	return float64(runs) / float64(len(r))
}

// secondsAfter is how long after t the last message was handled.
func (r results) secondsAfter(t time.Time) (seconds float64) {
	for _, m := range r.where(message.isHandled) {
		seconds = max(seconds, m.handled.Sub(t).Seconds())
	}
	return seconds
}

// lag is a percentile of the handled messages' lags.
func (r results) lag(percentile int) float64 {
	lags := []float64{0}
	for _, m := range r.where(message.isHandled) {
		lags = append(lags, m.lag())
	}
	slices.Sort(lags)
	return lags[(len(lags)-1)*percentile/100]
}

// outOfOrder counts the messages that were handled before an earlier one of their key.
func (r results) outOfOrder() (n float64) {
	latest := map[string]time.Time{}
	for _, m := range r.where(message.isHandled) {
		if m.handled.Before(latest[m.Key]) {
			n++
		} else {
			latest[m.Key] = m.handled
		}
	}
	return n
}

func (c *consumer) isOrdered() bool { return c.Retry.FIFO }

// reportRuns reports the invocations, and checks the order.
func (c *consumer) reportRuns(r results) {
	c.report("invocations", float64(c.invocations()))
	if c.isOrdered() {
		c.atMost(0, "out-of-order", r.outOfOrder())
	}
}
