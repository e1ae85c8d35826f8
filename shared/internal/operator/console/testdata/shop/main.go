// Command shop is a consumer whose bug is fixed by the time of a replay.
package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/siding-dlq/siding/shared/consumer"
)

type order struct {
	// Fail is the error of a message that is not a replay.
	Fail string `json:"fail"`
	// Unfixed fails a replay too.
	Unfixed bool `json:"unfixed"`
	// Fix is a file without which the message is unfixed.
	Fix string `json:"fix"`
	// Fine succeeds without a replay.
	Fine bool `json:"fine"`
	// Gate is a file that a replay waits for.
	Gate string `json:"gate"`
}

func main() { consumer.Start(handle) }

func handle(ctx context.Context, m consumer.Message[order]) error {
	if _, missing := os.Stat(m.Body.Fix); m.Body.Unfixed || (m.Body.Fix != "" && missing != nil) {
		return consumer.Permanent(errors.New("the bug is still there"))
	}
	if !m.IsReplay && !m.Body.Fine {
		return errors.New(m.Body.Fail)
	}
	for m.Body.Gate != "" && ctx.Err() == nil {
		if _, err := os.Stat(m.Body.Gate); err == nil {
			break
		}
		time.Sleep(20 * time.Millisecond)
	}
	return ctx.Err()
}
