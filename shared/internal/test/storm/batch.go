package storm

import (
	"cmp"
	"context"
	"time"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
)

// Call is one call of a batch handler.
type Call struct {
	Began    time.Duration
	Messages int
}

// handleBatch handles all of the messages or, if one of them fails, none.
func (r *run) handleBatch(ctx context.Context, batch []consumer.Message[int]) error {
	began, process := r.elapsed(), memstack.ProcessOf(ctx)
	r.work()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Starts = append(r.Starts, began)
	r.Runs, r.Calls = r.Runs+len(batch), append(r.Calls, Call{began, len(batch)})
	for _, m := range batch {
		// Under AllOrNothing a key's messages run in one call, and take effect in order when it
		// ends. So Began is set only then, below.
		if trace := &r.Traces[m.Body]; trace.Began == 0 && !r.AllOrNothing {
			trace.Began = began
		}
	}
	for _, m := range batch {
		if err := r.errorOf(m.Body, began, process); err != nil {
			return err
		}
	}
	for _, m := range batch {
		r.Traces[m.Body].Began = cmp.Or(r.Traces[m.Body].Began, r.elapsed())
		r.finish(m.Body)
	}
	return nil
}
