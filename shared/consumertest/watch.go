package consumertest

import (
	"cmp"
	"context"
	"time"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// seen is what is known of one message that was sent.
type seen struct {
	runs []time.Time
	// attempt is that of the latest run, and repeated is set if two runs in a row had the same.
	attempt                    int
	repeated, handled, skipped bool
}

// watch returns the engine's handler for h. It records each call of h, and each run's
// outcome, which middleware may have changed.
func watch[T any](c *Consumer, h consumer.Handler[T], o adapt.Options) memstack.HandlerFor {
	return func(handling settings.Handling) engine.Handler {
		return func(ctx context.Context, call engine.Call) error {
			id := call.Message.ID
			c.note(id, func(s *seen) {
				s.repeated = s.repeated || (s.attempt == call.Attempt && !s.handled && !s.skipped)
				s.attempt, call.Message.ID = call.Attempt, cmp.Or(c.chosenIDs[id], id)
			})
			var recorded consumer.Handler[T] = func(ctx context.Context, m consumer.Message[T]) error {
				c.note(id, func(s *seen) { s.runs = append(s.runs, c.Now()) })
				return h(ctx, m)
			}
			err := recorded.ForEngine(o)(handling)(ctx, call)
			deciding := engine.DecidingError(err)
			c.note(id, func(s *seen) {
				if deciding != nil && deciding.Outcome == letter.OutcomeBusy {
					s.attempt = 0 // Once made it wait, so its attempt will repeat without the brake
				}
				s.handled = s.handled || err == nil
				s.skipped = s.skipped || deciding.Skips()
			})
			return err
		}
	}
}

func (c *Consumer) note(id string, change func(*seen)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.seen[id]
	change(&s)
	c.seen[id] = s
}
