// Package timer carries waits beyond the 15 minutes that SQS can delay a
// message. It sends each envelope round its consumer's timer queue, and on to
// the retry queue for the last stretch. A delayed message is not in flight, so
// any number can wait, and each hop is a new message, so retention never ends one.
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
	world, err := awsdeps.Connect(context.Background(), settings.Stage{Name: s.Stage})
	awsdeps.ExitIf(err, "timer")
	lambda.Start(New(s, world))
}

// Timer is the function's handler.
type Timer struct {
	settings settings.Timer
	world    awsdeps.Deps
	log      *slog.Logger
}

// New returns a timer that lives in the given world.
func New(s settings.Timer, world awsdeps.Deps) *Timer { return &Timer{s, world, world.Logger()} }

// Invoke sends one batch on and lists what it could not. That comes back, and
// in the end is redriven and archived.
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
	now := t.world.Now()
	retryQueue, timerQueue := settings.RetryQueueName(stage, consumer, false), settings.TimerQueueName(stage, consumer)
	outgoing, ids := map[string][]sqsio.Outgoing{}, map[string][]string{}
	for i := range records {
		out, again, err := handoff.NextHop(&records[i], now)
		if err != nil {
			fail(records[i].MessageID, err)
			continue
		}
		queue := retryQueue
		if again {
			queue = timerQueue
		}
		outgoing[queue], ids[queue] = append(outgoing[queue], out), append(ids[queue], records[i].MessageID)
	}
	for _, queue := range []string{retryQueue, timerQueue} {
		for i, sent := range t.world.SQS.Send(ctx, t.settings.QueueURLPrefix+queue, outgoing[queue]) {
			if sent.Err != nil {
				fail(ids[queue][i], sent.Err)
			}
		}
	}

	var counts metrics.Set
	counts.Add(settings.MetricHandOffFailed, len(failed))
	if err := counts.Publish(t.world.Output, stage, consumer, now); err != nil {
		log.Warn("metrics were not published", "error", err)
	}
	return sqsio.Response(failed)
}
