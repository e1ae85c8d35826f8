package scan

import (
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/internal/test/bench/measure"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/plan"
)

// BenchmarkScan scans a DLQ of 1 KB messages with the built CLI and groups them, with 20 ms on each call.
// It compares the scan with a loop that only receives, ten messages a call.
func BenchmarkScan(b *testing.B) {
	siding := measure.CLI(b)
	for _, size := range []int{4000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			p, err := plan.Parse("bench", "bench.yaml", []byte("consumers: {drill: {handler: ./functions/drill}}"))
			require.NoError(b, err)
			s, err := local.Start(b.Context(), local.Options{Plan: p, Dir: testtool.Root(b), Logs: io.Discard, DiscardCalls: true, Latency: measure.Latency})
			require.NoError(b, err)
			defer func() { require.NoError(b, s.Close()) }()
			client := sqsio.Client{API: sqs.NewFromConfig(s.Config())}
			queue, err := sqs.NewFromConfig(s.Config()).CreateQueue(b.Context(), &sqs.CreateQueueInput{QueueName: new("billing-dlq")})
			require.NoError(b, err)
			messages := make([]sqsio.Outgoing, size)
			for i := range messages {
				messages[i].Body = fmt.Sprintf(`{"id":%q,"schema":%d,"total":%d,"note":%q}`, uuid.NewString(), 3-min(i%10/9, 1), i, strings.Repeat(uuid.NewString(), 26))
			}
			for _, sent := range client.Send(b.Context(), *queue.QueueUrl, messages) {
				require.NoError(b, sent.Err)
			}

			dir := b.TempDir()
			run := func(says string, args ...string) measure.Cost {
				var out measure.Output
				cmd := exec.CommandContext(b.Context(), siding, append(args, "--endpoint", s.Endpoint())...)
				cmd.Stdout = &out
				cost := measure.Run(b, cmd)
				require.Contains(b, out.End, says)
				return cost
			}
			scan := run(fmt.Sprintf("saw all %d messages", size), "scan", "billing-dlq", dir)
			groups := run("schema = 3", "groups", "--archive", dir)
			rescan := run("added 0 letters", "scan", "billing-dlq", dir)

			began := time.Now()
			for seen := 0; seen < size; {
				records, _, err := client.Receive(b.Context(), *queue.QueueUrl, "", time.Hour)
				require.NoError(b, err)
				seen += len(records)
			}
			plain := time.Since(began)
			b.ReportMetric(plain.Seconds(), "plain-s")
			b.ReportMetric(plain.Seconds()/scan.Wall.Seconds(), "times-as-fast")
			measure.Report(b, "scan", scan, 1)
			measure.Report(b, "groups", groups, 1)
			measure.Report(b, "rescan", rescan, 1)
		})
	}
}
