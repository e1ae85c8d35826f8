// Command drill is a consumer that fails as each message tells it to, so that
// a team can rehearse failures on any stage. docs/guides/local.md lists the fields.
package main

import (
	"context"
	"time"

	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/siding-dlq/siding/shared/consumer"
)

func main() { consumer.Start(handle) }

func handle(ctx context.Context, m consumer.Message[drill]) error {
	if m.Body.Once != "" && m.DeadLetter == nil {
		return performOnce(ctx, m)
	}
	return perform(ctx, m)
}

var performOnce = consumer.Once(perform, consumer.OnceOptions[drill]{
	Key: func(m consumer.Message[drill]) string { return m.Body.Once },
})

func perform(ctx context.Context, m consumer.Message[drill]) error {
	if m.Tombstone {
		m.Logger().Info("drill", "drill", m.Key, "ok", true, "tombstone", true)
		return nil
	}
	d := m.Body
	if m.DeadLetter != nil {
		m.Logger().Info("drill", "drill", d.ID, "ok", true, "dead_letter", m.DeadLetter.Reason)
		return nil
	}
	ok := !d.misbehaves(m.Attempt, time.Now())
	if d.UntilReplayIn != "" && (m.IsReplay || d.UntilReplayIn != lambdacontext.FunctionName) {
		ok = true
	}
	m.Logger().Info("drill", "drill", d.ID, "ok", ok, "may_have_run", m.MayHaveRun)

	if d.SleepMS > 0 {
		select {
		case <-time.After(time.Duration(d.SleepMS) * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if ok {
		return nil
	}
	return d.fail()
}
