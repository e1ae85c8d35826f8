// Package timer is the Lambda function for waits beyond the 15 minutes that SQS can delay a message. It keeps sending each
// envelope back to its consumer's timer queue. Once the rest of the wait fits in one delay, it sends the envelope to the retry
// queue. Delayed messages do not count as in flight, so any number can wait. Each send creates a new message, so a long wait
// never exceeds the queue's retention.
package timer

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/metrics"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/settings"
)

// Start runs the timer as this Lambda function. It does not return.
func Start() {
	s, err := settings.FromEnv[settings.Timer]()
	awsdeps.ExitIf(err, "timer")
	deps, err := awsdeps.Connect(context.Background(), settings.Stage{Name: s.Stage, Bucket: s.Bucket})
	awsdeps.ExitIf(err, "timer")
	lambda.Start(New(s, deps))
}

// Timer is the function's handler.
type Timer struct {
	settings settings.Timer
	deps     awsdeps.Deps
	log      *slog.Logger
}

// New returns a timer that uses the given clients and clock.
func New(s settings.Timer, deps awsdeps.Deps) *Timer { return &Timer{s, deps, deps.Logger()} }

// Invoke forwards one batch and reports the messages that failed. SQS delivers those again, and
// finally moves them to the DLQ.
func (t *Timer) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	stage := t.settings.Stage
	records, err := sqsio.ParseEvent(payload)
	if err != nil {
		return nil, fmt.Errorf("unsupported event for the timer: not an SQS event: %w", err)
	}
	consumer, ok := settings.ConsumerOfTimerQueue(stage, records[0].QueueARN)
	if !ok {
		return nil, fmt.Errorf("unsupported event for the timer: %.200q is not a timer queue of stage %s", records[0].QueueARN, stage)
	}
	ctx, cancel := awsdeps.WithEarlyDeadline(ctx)
	defer cancel()
	log := t.log.With("consumer", consumer, "request_id", awsdeps.RequestID(ctx))

	var failed []string
	fail := func(sqsID string, err error) {
		log.Error("hand-off failed", "message_id", sqsID, "step", "send on from the timer", "error", err)
		failed = append(failed, sqsID)
	}
	now, spills := t.deps.Now(), handoff.Spills{Store: t.deps.Objects, Consumer: consumer}
	retryQueue, timerQueue := settings.RetryQueueName(stage, consumer, false), settings.TimerQueueName(stage, consumer)
	outgoing, ids := map[string][]sqsio.Outgoing{}, map[string][]string{}
	for i := range records {
		out, again, err := handoff.NextHop(&records[i], now)
		if err != nil {
			fail(records[i].MessageID, err)
			continue
		}
		if handoff.KindOf(&records[i]) == handoff.KindEnvelope {
			out.Spill = func(ctx context.Context) (string, error) { return spills.SpillEnvelope(ctx, records[i].Body) }
		}
		queue := retryQueue
		if again {
			queue = timerQueue
		}
		outgoing[queue], ids[queue] = append(outgoing[queue], out), append(ids[queue], records[i].MessageID)
	}
	for _, queue := range []string{retryQueue, timerQueue} {
		for i, sent := range t.deps.SQS.Send(ctx, t.settings.QueueURLPrefix+queue, outgoing[queue]) {
			if sent.Err != nil {
				fail(ids[queue][i], sent.Err)
			}
		}
	}

	var counts metrics.Set
	counts.Add(settings.MetricHandOffFailed, len(failed))
	if err := counts.Publish(t.deps.Output, stage, consumer, now); err != nil {
		log.Warn("metrics were not published", "error", err)
	}
	return sqsio.Response(failed)
}
