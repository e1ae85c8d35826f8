package poller_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
)

func TestRunScalesWhileThereIsABacklog(t *testing.T) {
	for _, c := range []struct {
		queue          string
		maxConcurrency int
		// want is the batches running after 0, 1, 2 and 9 seconds.
		want []int64
	}{
		{"q", 0, []int64{5, 10, 15, poller.MaxProcesses}},
		{"q", 12, []int64{5, 10, 12, 12}},
		{"q.fifo", 0, []int64{5, 7, 7, 7}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var running, calls atomic.Int64
			f := newFixture(t, c.queue, func([]events.SQSMessage) (string, error) {
				running.Add(1)
				defer running.Add(-1)
				time.Sleep(10 * time.Second)
				return "", nil
			})
			f.Mapping = poller.Mapping{BatchSize: 1, MaxConcurrency: c.maxConcurrency}
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			go f.Run(ctx)

			for round := range 2 { // after a quiet time it starts again from five
				for i := range 50 {
					in := &sqs.SendMessageInput{QueueUrl: &f.QueueURL, MessageBody: aws.String(fmt.Sprint(round, i)), MessageGroupId: aws.String(fmt.Sprint(i % 7))}
					_, err := f.Client.SendMessage(ctx, in)
					require.NoError(t, err)
				}
				var got []int64
				for _, wait := range []time.Duration{time.Millisecond, time.Second, time.Second, 7 * time.Second} {
					time.Sleep(wait)
					got = append(got, running.Load())
				}
				assert.Equal(t, c.want, got, c)
				time.Sleep(3 * time.Minute)
			}

			f.server.SetHook(func(fakesqs.Call) fakesqs.Fault {
				calls.Add(1)
				return fakesqs.Fault{}
			})
			time.Sleep(time.Minute)
			assert.EqualValues(t, 3, calls.Load(), "an idle mapping has one long poll at a time")
		})
	}
}
