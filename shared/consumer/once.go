package consumer

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/once"
	"github.com/siding-dlq/siding/shared/letter"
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
// retry skips this step and goes on to the next. Of several such steps, only one may use the default key.
func Once[T any](h Handler[T], o OnceOptions[T]) Handler[T] {
	step := new(onceStep)
	return func(ctx context.Context, m Message[T]) error {
		if m.run.current == nil {
			return errors.New("consumer.Once needs the ledger: run the handler with consumer.Start or consumertest")
		}
		r := once.Request{
			Key: "id " + m.ID, Turn: m.run.current.Turn(),
			Window: cmp.Or(max(o.Window, 0), defaultOnceWindow), RunIfUnknown: o.RunIfUnknown,
			OnUnrecorded: func() { m.run.once.unrecorded.Store(true) },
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
		if err != nil && !errors.Is(err, once.ErrDuplicate) {
			return err
		}
		if o.Key == nil && !m.run.once.takeDefaultKey(step) {
			return Permanent(errors.New("two steps under consumer.Once have the default key, so the second cannot run: give it a Key"))
		}
		if err == nil {
			return nil
		}
		m.run.once.skipped.Store(true)
		if o.OnDuplicate != nil {
			o.OnDuplicate(ctx, m)
		}
		return nil
	}
}

// onceStep identifies one result of [Once] by its address, so its size must not be zero.
type onceStep byte

// onceSteps records what the steps under [Once] did in one run.
type onceSteps struct {
	// ran and skipped are set if any step was run, or was skipped.
	ran, skipped atomic.Bool
	// unrecorded is set if a step may have taken effect, and the ledger has only its claim.
	unrecorded atomic.Bool
	// withDefaultKey is the first step that finished with the default key.
	withDefaultKey atomic.Pointer[onceStep]
}

// takeDefaultKey reports whether no other step has finished with the default key.
func (s *onceSteps) takeDefaultKey(step *onceStep) bool {
	return s.withDefaultKey.CompareAndSwap(nil, step) || s.withDefaultKey.Load() == step
}

// result returns the error that the engine gets for a run. A success counts as a duplicate if
// every step under Once was skipped.
func (s *onceSteps) result(err error) error {
	if err == nil && s.skipped.Load() && !s.ran.Load() {
		return once.ErrDuplicate
	}
	if err != nil && s.unrecorded.Load() {
		// A retry would take these two outcomes as proof that the claimed step had no effect.
		if outcome := engine.DescribeRun(err, false).Outcome; outcome == letter.OutcomeFailed || outcome == letter.OutcomeUnavailable {
			return &engine.OutcomeError{Outcome: letter.OutcomeTimedOut, Err: err}
		}
	}
	return err
}
