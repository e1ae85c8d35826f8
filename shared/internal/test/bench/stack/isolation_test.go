package stack

import (
	"fmt"
	"testing"
)

func BenchmarkHealthyBesideFailing(b *testing.B) {
	for _, sleepMS := range []int{10, 0} {
		b.Run(fmt.Sprintf("handler=%dms", sleepMS), func(b *testing.B) {
			var clean, mixed []float64
			for b.Loop() {
				clean, mixed = append(clean, timeHealthy(b, sleepMS, false)), append(mixed, timeHealthy(b, sleepMS, true))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(clean), "none-failing-s")
			b.ReportMetric(median(mixed), "tenth-failing-s")
			b.ReportMetric(median(mixed)/median(clean), "ratio")
		})
	}
}

// timeHealthy returns the seconds from opening a backlog of 5,000 messages to
// the run of its last healthy one. With poison, each batch has a failing message.
func timeHealthy(b *testing.B, sleepMS int, poison bool) float64 {
	s := start(b, "handler: ./functions/drill")
	defer s.close()
	bodies, healthy := drills("m", sized(5000), sleepMS, poison)
	return s.drain(healthy, func() { s.enqueue(s.consumer.SQS.Queue, bodies...) })
}
