package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/siding-dlq/siding/shared/internal/redact"
)

// runHooks calls the user's FlushTelemetry hooks. The batch must still be answered if one fails or hangs.
func (inv *invocation) runHooks(ctx context.Context) {
	if len(inv.FlushTelemetry) == 0 {
		return
	}
	limit := inv.Settings.Handling.Reserve / 2
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer cancel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, hook := range inv.FlushTelemetry {
			if err := callHook(ctx, hook); err != nil {
				inv.Log.Warn("a hook after the batch failed", "request_id", inv.requestID, "error", redact.Secrets(err.Error()))
			}
		}
	}()
	select {
	case <-done:
	case <-ctx.Done():
		inv.Log.Warn("a hook after the batch ran out of time", "request_id", inv.requestID)
	}
}

func callHook(ctx context.Context, hook func(context.Context) error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("it panicked with a %T", value)
		}
	}()
	return hook(ctx)
}
