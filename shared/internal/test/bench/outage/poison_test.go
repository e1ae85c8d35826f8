package outage

import (
	"testing"
	"time"
)

// shortestWait is the first backoff, in seconds. A message that is delayed by less has not waited for a retry.
const shortestWait = 1.0

// BenchmarkPoison sends messages that always fail, which must not be taken for an outage for long.
func BenchmarkPoison(b *testing.B) {
	bad := func(keys int) func(int) job {
		return func(i int) job { return job{Key: "bad-" + key(i, keys), Fault: "error"} }
	}
	// secondsEach sends n bad messages on one key, and times them until all are letters.
	secondsEach := func(c *consumer, n int) float64 {
		start := time.Now()
		c.send(n, bad(1))
		c.report("runs/message", c.finish().runsEach())
		return time.Since(start).Seconds() / float64(n)
	}

	// 500 bad messages on as many keys, and right behind them 5 s of healthy ones. The sources
	// take turns, as together they overload the DynamoDB emulator.
	for _, source := range everySource {
		b.Run("many-keys/"+source, func(b *testing.B) {
			sideBySide(b, []string{source}, func(c *consumer) {
				n, start := sized(500), time.Now()
				c.send(n, bad(n))
				c.flow(100, 5*time.Second, func(i int) job { return job{Key: key(i, keys)} })
				got := c.finish()
				healthy := got.where(message.isHealthy)
				c.atMost(60, "all-letters-s", time.Since(start).Seconds())
				c.atMost(0, "healthy-letters", healthy.letters())
				c.atMost(1, "healthy-runs/message", healthy.runsEach())
				c.report("letters", got.letters())
				c.report("runs/message", got.runsEach())
				c.atMost(shortestWait, "healthy-p50-s", healthy.lag(50))
				c.report("healthy-max-s", healthy.lag(100))
				c.reportRuns(got)
			})
		})
	}
	// One bad message alone, and then on an ordered source 24 on one key. Each in turn waits out its backoffs of 1 s and 2 s.
	b.Run("one-key", func(b *testing.B) {
		sideBySide(b, everySource, func(c *consumer) {
			c.atMost(5, "alone-s", secondsEach(c, 1))
			if c.isOrdered() {
				c.atMost(4, "s/letter", secondsEach(c, sized(24)))
			}
			c.report("invocations", float64(c.invocations()))
		})
	})
}
