package consumertest

import (
	"cmp"
	"context"
	"time"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/settings"
)

// seen records what happened to one message.
type seen struct {
	runs                   []time.Time
	held, handled, skipped bool
}

// watch wraps h for the engine, and records each call of h. It also records each run's final outcome, after any middleware has
// changed it.
func watch[T any](c *Consumer, h consumer.Handler[T], o adapt.Options) memstack.HandlerFor {
	return func(handling settings.Handling) engine.Handler {
		return func(ctx context.Context, call engine.Call) error {
			id := c.begin(&call)
			var recorded consumer.Handler[T] = func(ctx context.Context, m consumer.Message[T]) error {
				c.noteRun(id)
				return h(ctx, m)
			}
			err := recorded.ForEngine(o)(handling)(ctx, call)
			c.end(id, err)
			return err
		}
	}
}

// watchBatch is watch for a batch handler.
func watchBatch[T any](c *Consumer, h consumer.BatchHandler[T], o adapt.Options) (func(settings.Handling) *engine.BatchHandler, error) {
	_, err := h.ForEngine(o)
	return func(handling settings.Handling) *engine.BatchHandler {
		return &engine.BatchHandler{AllOrNothing: o.AllOrNothing, Handle: func(ctx context.Context, members []engine.Member) error {
			ids := make([]string, len(members))
			for i := range members {
				ids[i] = c.begin(&members[i].Call)
			}
			var recorded consumer.BatchHandler[T] = func(ctx context.Context, batch []consumer.Message[T]) error {
				for i := range members {
					if members[i].Err == nil { // a member with an error did not decode, so h does not get it
						c.noteRun(ids[i])
					}
				}
				return h(ctx, batch)
			}
			handlerFor, _ := recorded.ForEngine(o) // the error was checked above
			err := handlerFor(handling).Handle(ctx, members)
			for i := range members {
				if err == nil || members[i].Err != nil || len(members) == 1 { // an error for the whole call is no message's outcome
					c.end(ids[i], cmp.Or(members[i].Err, err))
				}
			}
			return err
		}}
	}, err
}

// begin replaces the call's message ID with the ID that the test chose, and returns the ID that the source assigned.
func (c *Consumer) begin(call *engine.Call) (id string) {
	id, call.Message = call.Message.ID, new(*call.Message)
	c.note(id, func(s *seen) {
		s.held = s.held || call.WasHeld
		call.Message.ID = cmp.Or(c.chosenIDs[id], id)
	})
	return id
}

func (c *Consumer) noteRun(id string) {
	c.note(id, func(s *seen) { s.runs = append(s.runs, c.Now()) })
}

func (c *Consumer) end(id string, err error) {
	skipped := engine.DecidingError(err).Skips()
	c.note(id, func(s *seen) { s.handled, s.skipped = s.handled || err == nil, s.skipped || skipped })
}

func (c *Consumer) note(id string, change func(*seen)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.seen[id]
	change(&s)
	c.seen[id] = s
}
