package outage

import (
	"testing"
	"time"
)

const (
	work = 10 * time.Millisecond
	keys = 100
)

// BenchmarkOutage fails all of 2,000 messages for 60 s. The mixed case has a crash, a finished step
// under Once, and an error that changes halfway.
func BenchmarkOutage(b *testing.B) {
	n, outage := sized(2000), sized(time.Minute)
	for _, arrival := range []string{"backlog", "steady", "mixed"} {
		b.Run(arrival, func(b *testing.B) {
			sideBySide(b, everySource, func(c *consumer) {
				recovery := time.Now().Add(outage)
				failing := func(i int) job {
					if arrival == "mixed" {
						return job{Key: key(i, keys), Work: work, Fault: "changing", Until: recovery, OnceStep: true, CrashesOnce: i == 5}
					}
					return job{Key: key(i, keys), Work: work, Fault: "error", Until: recovery}
				}
				if arrival != "steady" {
					c.send(n, failing)
				} else {
					c.flow(n, outage, failing)
				}
				got := c.finish()
				c.atMost(0, "letters", got.letters())
				c.atMost(2.5, "runs/message", got.runsEach())
				c.atMost(15, "recovery-s", got.secondsAfter(recovery))
				c.reportRuns(got)
			})
		})
	}
}

// BenchmarkPartialOutage has a dependency that three keys in ten need, unreachable for 60 s of
// a steady flow. It compares the other keys' lag with that of 15 calm seconds before.
func BenchmarkPartialOutage(b *testing.B) {
	n, outage := sized(2000), sized(time.Minute)
	sideBySide(b, everySource, func(c *consumer) {
		c.flow(n/4, outage/4, func(i int) job { return job{Key: key(i, keys), Work: work} })
		calm := c.finish()
		recovery := time.Now().Add(outage)
		c.flow(n, outage, func(i int) job {
			j := job{Key: key(i, keys), Work: work}
			if i%10 < 3 {
				j.Fault, j.Until = "unreachable", recovery
			}
			return j
		})
		got := c.finish()
		others := got.where(message.isHealthy)
		c.atMost(0, "letters", got.letters())
		c.report("runs/message", got.runsEach())
		c.report("recovery-s", got.secondsAfter(recovery))
		c.report("calm-p50-s", calm.lag(50))
		c.report("calm-p99-s", calm.lag(99))
		c.report("others-p50-s", others.lag(50))
		c.atMost(calm.lag(99)+shortestWait, "others-p99-s", others.lag(99))
		c.reportRuns(got)
	})
}

// BenchmarkUnsteadyOutage has a dependency that answers HTTP 500 to 19 messages in 20 for 60 s, and
// one that is up and down every 5 s for 90 s.
func BenchmarkUnsteadyOutage(b *testing.B) {
	for fault, outage := range map[string]time.Duration{"HTTP 500": sized(time.Minute), "flapping": sized(90 * time.Second)} {
		b.Run(fault, func(b *testing.B) {
			sideBySide(b, everySource, func(c *consumer) {
				recovery := time.Now().Add(outage)
				c.flow(sized(600), outage, func(i int) job {
					if i%20 == 0 {
						return job{Key: key(i, keys), Work: work}
					}
					return job{Key: key(i, keys), Work: work, Fault: fault, Until: recovery}
				})
				got := c.finish()
				c.atMost(0, "letters", got.letters())
				c.report("runs/message", got.runsEach())
				c.report("recovery-s", got.secondsAfter(recovery))
			})
		})
	}
}

// BenchmarkLateOutage has a consumer that is 20 minutes behind when its dependency fails for 60 s.
// Three in ten messages cannot reach it, and nearly all others get HTTP 500.
func BenchmarkLateOutage(b *testing.B) {
	behind, outage := sized(20*time.Minute), sized(time.Minute)
	sideBySide(b, everySource, func(c *consumer) {
		c.setPaused(true)
		start := time.Now().Add(behind)
		c.send(sized(600), func(i int) job {
			j := job{Key: key(i, keys), Work: work, Fault: "HTTP 500", Until: start.Add(outage)}
			if i%10 < 3 {
				j.Fault = "unreachable"
			} else if i%20 == 19 {
				j.Fault = ""
			}
			return j
		})
		time.Sleep(time.Until(start))
		c.setPaused(false)
		got := c.finish()
		c.atMost(0, "letters", got.letters())
		c.report("runs/message", got.runsEach())
		c.report("recovery-s", got.secondsAfter(start.Add(outage)))
	})
}
