package stack

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/blobstore"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// BenchmarkReplay replays 20,000 letters at a rate of 2,000, and waits for every outcome. Its CPU
// time is that of the replay and the emulators, without the handler's processes.
func BenchmarkReplay(b *testing.B) {
	for _, source := range []struct{ name, settings string }{{"sqs", ""}, {"fifo", ", sqs: {fifo: true}"}} {
		b.Run(source.name, func(b *testing.B) {
			var rates, cpu []float64
			for b.Loop() {
				rate, cpuEach := timeReplay(b, source.settings, sized(20000))
				rates, cpu = append(rates, rate), append(cpu, float64(cpuEach.Microseconds()))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(rates), "letters/s")
			b.ReportMetric(median(cpu), "cpu-µs/letter")
		})
	}
}

func timeReplay(b *testing.B, settings string, n int) (perSecond float64, cpuEach time.Duration) {
	s := start(b, "handler: ./functions/drill"+settings)
	defer s.close()
	operator, err := ops.Open(b.Context(), ops.Target{Stage: "bench", Endpoint: s.Endpoint()})
	require.NoError(b, err)
	s.archiveLetters(operator.Bucket, n)
	plan, _, err := operator.PlanReplay(b.Context(), ops.Filter{})
	require.NoError(b, err)

	began, cpuBefore := time.Now(), ownCPU(b)
	final, err := plan.Run(b.Context(), replay.Options{Rate: 2000, Wait: true})
	require.NoError(b, err)
	require.Equal(b, n, final.Succeeded)
	return float64(n) / time.Since(began).Seconds(), (ownCPU(b) - cpuBefore) / time.Duration(n)
}

// archiveLetters stores n letters on 500 keys, 1,000 to an object. The drill handles each when it is replayed.
func (s *stage) archiveLetters(bucket string, n int) {
	const keys, perObject = 500, 1000
	store := blobstore.S3{API: s3.NewFromConfig(s.Config()), Bucket: bucket}
	bodies, _ := drills("m", n, 0, false)
	failedAt, object := time.Now().Add(-time.Hour), &archive.Object{}
	for i, body := range bodies {
		m := message.Message{ID: uuid.NewString(), Body: body, Key: fmt.Sprint("key-", i%keys)}
		m.Origin = message.Origin{Source: message.SQS, SentAt: failedAt.Add(time.Duration(i-n) * time.Millisecond)}
		require.NoError(s.b, object.Add(letter.New(s.consumer.Name, m, letter.Exhausted, letter.NewFailure("declined", "", ""), failedAt)))
		if (i+1)%perObject == 0 || i == n-1 {
			key, data, err := object.Close()
			require.NoError(s.b, err)
			require.NoError(s.b, store.Put(s.b.Context(), key, data))
			object = &archive.Object{}
		}
	}
}

func ownCPU(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
