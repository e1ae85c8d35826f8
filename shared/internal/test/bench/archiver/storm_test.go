package archiver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/lambdas/archiver"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// storm is a stage of one consumer, in which each AWS call takes 40 ms.
type storm struct {
	*memstack.Stage
	t        testing.TB
	consumer plan.Consumer
}

func newStorm(t testing.TB, source string) storm {
	p, err := plan.Parse("test", "test.yaml", []byte("consumers: {c: {handler: ./c, "+source+"}}"))
	require.NoError(t, err)
	options := memstack.Options{Output: io.Discard, Now: time.Now, Latency: 40 * time.Millisecond, DiscardCalls: true}
	return storm{memstack.NewStage(p, options), t, p.Consumers[0]}
}

// batches returns the DLQ events for some letters. Their IDs share a long prefix, as Kafka's do.
func (s storm) batches(letters, size int) (payloads [][]byte) {
	records := make([]events.SQSMessage, letters)
	for n := range records {
		m := message.Message{ID: fmt.Sprint("dffca816-orders-0-", n), Body: fmt.Sprintf(`{"order_id":"o-%d","note":"%0400d"}`, n, n)}
		failure := letter.NewFailure("the card was declined", "*errors.errorString", "")
		body, err := letter.New("c", m, letter.Exhausted, failure, time.Date(2026, 3, 1, 6, 0, 0, 0, time.UTC)).Marshal()
		require.NoError(s.t, err)
		records[n] = events.SQSMessage{
			MessageId: fmt.Sprint("sqs-", n), Body: string(body), EventSource: "aws:sqs", EventSourceARN: fakesqs.ARN(s.consumer.DLQ.Name),
			MessageAttributes: map[string]events.SQSMessageAttribute{"siding": {DataType: "String", StringValue: new("letter")}},
		}
	}
	for batch := range slices.Chunk(records, size) {
		payload, err := json.Marshal(events.SQSEvent{Records: batch})
		require.NoError(s.t, err)
		payloads = append(payloads, payload)
	}
	return payloads
}

// archive runs the batches on some archivers at once, and returns how many letters stay in the DLQ.
func (s storm) archive(archivers int, payloads [][]byte) int {
	var failed, next atomic.Int64
	var running sync.WaitGroup
	for range archivers {
		running.Go(func() {
			function := archiver.New(settings.Archiver{Stage: settings.Stage{Name: "test"}}, s.Deps)
			for n := next.Add(1); n <= int64(len(payloads)); n = next.Add(1) {
				ctx, cancel := context.WithTimeout(memstack.NewProcess().Own(context.Background()), s.Plan.Archiver.Timeout)
				answer, err := function.Invoke(ctx, payloads[n-1])
				cancel()
				var response events.SQSEventResponse
				assert.NoError(s.t, errors.Join(err, json.Unmarshal(answer, &response)))
				failed.Add(int64(len(response.BatchItemFailures)))
			}
		})
	}
	running.Wait()
	return int(failed.Load())
}

func TestLettersAreArchivedWhileTheLedgerIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const letters = 10_000
		s, start := newStorm(t, ""), time.Now()
		s.Fault = func(c memstack.Call) fakesqs.Fault { return fakesqs.Fault{Fail: c.Service == memstack.Ledger} }
		assert.Zero(t, s.archive(5, s.batches(letters, 1000)))
		assert.Less(t, time.Since(start), letters*time.Second/5000, "on the simulated clock")
		stored := map[string]bool{}
		for key, data := range s.Bucket.Objects(settings.LettersPrefix) {
			for l, err := range archive.Decode(key, data) {
				require.NoError(t, err)
				stored[l.ID] = true
			}
		}
		assert.Len(t, stored, letters)
	})
}

// BenchmarkStorm runs as many archivers as the plan allows. Its CPU time includes the emulated services.
func BenchmarkStorm(b *testing.B) {
	const letters = 60_000
	for _, c := range []struct{ name, source string }{{"standard", ""}, {"fifo", "sqs: {fifo: true}"}} {
		b.Run(c.name, func(b *testing.B) {
			s := newStorm(b, c.source)
			mapping := s.consumer.ArchiveMapping
			payloads := s.batches(letters, mapping.BatchSize)
			before := cpuTime(b)
			for b.Loop() {
				require.Zero(b, s.archive(mapping.MaxConcurrency, payloads))
			}
			all := float64(b.N * letters)
			b.ReportMetric(float64((cpuTime(b)-before).Microseconds())/all, "cpu-µs/letter")
			b.ReportMetric(all/b.Elapsed().Seconds(), "letters/s")
		})
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
