package consumer

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/siding-dlq/siding/shared/internal/once"
)

// OnceOptions configures [Once]. The zero value is ready to use.
type OnceOptions[T any] struct {
	// Key returns what makes two messages the same, such as a payment's id. Use something from
	// the body: a producer's resend is a new message with a new ID. The default is the message's
	// ID, which covers only redeliveries, retries and replays. A message with an empty key is rejected.
	//
	// All of a consumer's handlers share one set of keys. If two may see the same id, give each
	// a prefix, as in "refund " + id.
	Key func(Message[T]) string
	// Payload, if set, returns the part of a message that must be the same whenever the key
	// is. A message with a known key and another payload is rejected.
	Payload func(Message[T]) string
	// Window is how long a key is remembered. The default is 14 days.
	Window time.Duration
	// RunIfUnknown says what to do when an earlier run for the key crashed, panicked or timed out, so
	// that nobody knows whether it took effect. If it is set, the handler runs again. By default the
	// message becomes a letter with the reason "unknown", and replaying that letter runs it.
	RunIfUnknown bool
	// OnDuplicate, if set, is called for each message that is skipped as a duplicate.
	OnDuplicate func(context.Context, Message[T])
}

const defaultOnceWindow = 14 * 24 * time.Hour

// Once returns a handler that calls h once for each key, across processes, retries and replays.
//
// A duplicate of a finished message is acknowledged without running. A duplicate of one that is running
// waits, and spends no attempt. If h returns an error the key is free again. Keys are kept in the
// stage's ledger, apart for each consumer. If the ledger cannot be reached, h is not called.
//
// The returned handler may be one step of a larger one. It returns nil for a duplicate, so that a
// retry skips this step and goes on to the next.
func Once[T any](h Handler[T], o OnceOptions[T]) Handler[T] {
	return func(ctx context.Context, m Message[T]) error {
		if m.run.current == nil {
			return errors.New("consumer.Once needs the ledger: run the handler with consumer.Start or consumertest")
		}
		r := once.Request{
			Key: "id " + m.ID, Turn: m.run.current.Turn(),
			Window: cmp.Or(max(o.Window, 0), defaultOnceWindow), RunIfUnknown: o.RunIfUnknown,
		}
		if o.Key != nil {
			key := o.Key(m)
			if key == "" {
				return Permanent(errors.New("the message has no key for consumer.Once"))
			}
			r.Key = "key " + key
		}
		if o.Payload != nil {
			r.Payload = "payload " + o.Payload(m)
		}
		err := once.Do(ctx, r, func() error {
			m.run.once.ran.Store(true)
			return h(ctx, m)
		})
		if !errors.Is(err, once.ErrDuplicate) {
			return err
		}
		m.run.once.skipped.Store(true)
		if o.OnDuplicate != nil {
			o.OnDuplicate(ctx, m)
		}
		return nil
	}
}

// onceSteps records whether any of a run's steps under [Once] ran, and whether any was skipped.
type onceSteps struct{ ran, skipped atomic.Bool }

// result returns the error that the engine gets for a run. A success counts as a duplicate if
// every step under Once was skipped.
func (s *onceSteps) result(err error) error {
	if err == nil && s.skipped.Load() && !s.ran.Load() {
		return once.ErrDuplicate
	}
	return err
}
