// Command drill is a consumer that fails as each message tells it to, so that
// a team can rehearse failures on any stage. docs/local.md lists the fields.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/siding-dlq/siding/shared/consumer"
)

func main() { consumer.Start(handle) }

func handle(ctx context.Context, m consumer.Message[drill]) error {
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
	m.Logger().Info("drill", "drill", d.ID, "ok", ok)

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
	switch d.Do {
	case "permanent":
		return consumer.Permanent(fmt.Errorf("drill %q was rejected", d.ID))
	case "unavailable":
		return consumer.Unavailable(errors.New("the drill's dependency is down"))
	case "panic":
		panic(fmt.Sprintf("drill %q panicked", d.ID))
	case "hang":
		time.Sleep(24 * time.Hour)
	case "crash":
		os.Exit(1)
	}
	return fmt.Errorf("drill %q failed", d.ID)
}
