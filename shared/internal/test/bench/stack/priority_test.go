package stack

import (
	"slices"
	"testing"
	"time"
)

// Both consumers run five batches at once, which is the most that the stack gives a queue.
func BenchmarkUrgentBehindBacklog(b *testing.B) {
	var single, levels []float64
	for b.Loop() {
		single = append(single, urgentWait(b, "max_concurrency: 5"))
		levels = append(levels, urgentWait(b, "priorities: {urgent: 2, low: 3}, default_priority: low"))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(single), "one-queue-p99-ms")
	b.ReportMetric(median(levels), "priorities-p99-ms")
	b.ReportMetric(median(single)/median(levels), "times-sooner")
}

// urgentWait sends 100 urgent messages, 10 ms apart, behind 10,000 others that
// take 10 ms each. It returns the 99th percentile of their waits, in milliseconds.
func urgentWait(b *testing.B, settings string) float64 {
	s := start(b, "handler: ./functions/drill, "+settings)
	defer s.close()
	low, urgent := s.consumer.SQS.Queue, s.consumer.SQS.Queue
	for _, level := range s.consumer.SQS.Levels {
		urgent = level.Queue
	}
	// So that no wait includes the start of a process.
	warmUp, warm := drills("warm-up", 200, 50, false)
	s.drain(warm, func() {
		s.enqueue(low, warmUp[:100]...)
		s.enqueue(urgent, warmUp[100:]...)
	})

	backlog, _ := drills("low", sized(10_000), 10, false)
	s.behindAPause(func() { s.enqueue(low, backlog...) })
	bodies, ids := drills("urgent", 100, 10, false)
	sent := make([]time.Time, len(bodies))
	for i, body := range bodies {
		sent[i] = time.Now()
		s.enqueue(urgent, body)
		time.Sleep(10 * time.Millisecond)
	}
	var waits []float64
	for i, ran := range s.await(ids) {
		waits = append(waits, ran.Sub(sent[i]).Seconds()*1000)
	}
	slices.Sort(waits)
	return waits[len(waits)*99/100-1]
}
