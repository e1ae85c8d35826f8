package outage

import (
	"testing"
	"time"
)

// BenchmarkCatchUp has a fault in steady Kafka traffic, which goes on for 45 s. It times the
// return to the calm lag: the last record whose lag is half a second over the calm 99th percentile.
func BenchmarkCatchUp(b *testing.B) {
	for _, tc := range []struct {
		name       string
		rate, keys int
		work       time.Duration
		// fault lasts for outage or, if that is zero, for the first attempt of one record.
		fault  string
		outage time.Duration
	}{
		{"outage", 150, 50, 100 * time.Millisecond, "error", sized(5 * time.Second)},
		{"crash", 150, 50, 100 * time.Millisecond, "crash", 0},
		{"one-key", 50, 1, 15 * time.Millisecond, "error", 0},
	} {
		b.Run(tc.name, func(b *testing.B) {
			sideBySide(b, []string{"kafka"}, func(c *consumer) {
				healthy := func(i int) job { return job{Key: key(i, tc.keys), Work: tc.work} }
				c.flow(sized(10*tc.rate), sized(10*time.Second), healthy)
				calm := c.finish().lag(99)
				faultEnds := time.Now().Add(tc.outage)
				c.flow(sized(45*tc.rate), sized(45*time.Second), func(i int) job {
					j := healthy(i)
					if tc.outage > 0 {
						j.Fault, j.Until = tc.fault, faultEnds
					} else if i == 0 {
						j.Fault, j.Attempts = tc.fault, 1
					}
					return j
				})
				got := c.finish()
				late := got.where(func(m message) bool { return m.lag() > calm+0.5 })
				c.atMost(30, "catch-up-s", late.secondsAfter(faultEnds))
				c.atMost(10, "letters", got.letters())
				c.report("calm-p99-s", calm)
				c.report("worst-lag-s", got.lag(100))
				c.report("runs/message", got.runsEach())
				c.reportRuns(got)
			})
		})
	}
}

// BenchmarkBehindOneRecord has 3,000 Kafka records of one key behind one that fails twice.
func BenchmarkBehindOneRecord(b *testing.B) {
	sideBySide(b, []string{"kafka"}, func(c *consumer) {
		n, start, before := sized(3000), time.Now(), c.invocations()
		c.send(1+n, func(i int) job {
			if i == 0 {
				return job{Key: "one", Fault: "error", Attempts: 2}
			}
			return job{Key: "one"}
		})
		got := c.finish()
		// The topic takes at least an invocation for each full batch, so this is an upper bound.
		c.atMost(60, "retry-invocations", float64(c.invocations()-before-n/c.Kafka.Mapping.BatchSize))
		c.atMost(0, "letters", got.letters())
		c.report("drain-s", got.secondsAfter(start))
		c.reportRuns(got)
	})
}
