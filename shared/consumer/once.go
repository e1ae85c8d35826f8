package consumer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/once"
	"github.com/siding-dlq/siding/shared/letter"
)

// OnceOptions configures [Once]. The zero value is ready to use.
type OnceOptions[T any] struct {
	// Key returns the value that identifies duplicates, such as a payment's id. Take it from the body, because a message that a
	// producer sends again gets a new ID. The default is the message's ID, which catches only redeliveries, retries and
	// replays. A message with an empty key is rejected.
	Key func(Message[T]) string
	// Scope separates this Once's keys from the keys of the consumer's other steps and routes. For example, a charge and its
	// refund may have the same key, and then need different scopes. If you change Scope or Key, the keys recorded so far are no
	// longer recognized.
	Scope string
	// ShareKeys lets several Once handlers with the same Scope use the same keys. A message is then a duplicate if any of them
	// has finished its key. By default, a message is rejected if a different Once handler has used its key.
	ShareKeys bool
	// Payload, if set, returns the part of a message that must match between messages with the same key. A message with a known
	// key but a different payload is rejected.
	Payload func(Message[T]) string
	// Window is how long a key is remembered. The default is 14 days.
	Window time.Duration
	// RunIfUnknown says what to do if nobody knows whether a run took effect, because it crashed, panicked, timed out or lost a
	// response. If RunIfUnknown is set, the message is retried. By default the message becomes a letter with the reason
	// "unknown", and an operator decides what to do.
	RunIfUnknown bool
	// OnDuplicate, if set, is called for each message that is skipped as a duplicate.
	OnDuplicate func(context.Context, Message[T])
}

var errOnceInBatch = errors.New("consumer.Once cannot be used in a batch handler: make the write idempotent instead")

// mainCalledOnce is set if package main has called Once, so that StartBatch can refuse to start. A call made while an imported
// package initializes its variables does not count, because that handler may belong to another Lambda function.
var mainCalledOnce atomic.Bool

// Once returns a handler that calls h once for each key, across processes, retries and replays.
//
// A duplicate of a finished message is acknowledged without running. A duplicate of a running message waits, and spends no
// attempt. Keys are kept in the stage's ledger, separately for each consumer. If the ledger cannot be reached, h is not called.
//
// If h returns an error, the key is freed for a retry, unless the error leaves the outcome unknown. Such errors are a timeout,
// a connection that broke after the request was sent, and HTTP 502 or 504. To override this classification, h can return
// [UnknownOutcome] or [NoEffect]. After three unknown outcomes in a row, messages with new keys wait until a trial run
// succeeds.
//
// The returned handler may be one step of a larger handler. It returns nil for a finished key, so a retry skips this step and
// goes on to the next. Steps that use the same key need different Scopes.
func Once[T any](h Handler[T], o OnceOptions[T]) Handler[T] {
	step := new(once.NewStep(h))
	if bytes.Contains(debug.Stack(), []byte("\nmain.")) {
		mainCalledOnce.Store(true)
	}
	return func(ctx context.Context, m Message[T]) error {
		if m.run.member != nil {
			return errOnceInBatch
		}
		if m.run.current == nil {
			return errors.New("consumer.Once needs the ledger: run the handler with consumer.Start or consumertest")
		}
		r := once.Request{
			Key: "id " + m.ID, Step: *step, Content: fmt.Sprintln(m.run.route, m.Key, m.Attributes) + m.Raw, Turn: m.run.current.Turn(),
			Window: cmp.Or(max(o.Window, 0), ledger.DefaultOnceWindow), RunIfUnknown: o.RunIfUnknown, ShareKeys: o.ShareKeys,
			OnUnrecorded: func() { m.run.once.unrecorded.Store(true) },
		}
		r.Step.Route = m.run.route
		if o.Key != nil {
			key := o.Key(m)
			if key == "" {
				return Permanent(errors.New("the message has no key for consumer.Once"))
			}
			r.Key = "key " + key
		}
		if o.Scope != "" {
			r.Key = fmt.Sprintf("scope %q %s", o.Scope, r.Key)
		}
		if o.Payload != nil {
			r.Payload = "payload " + o.Payload(m)
		}
		err := once.Do(ctx, r, func() error {
			m.run.once.ran.Store(true)
			return h(ctx, m)
		})
		isDuplicate := errors.Is(err, once.ErrDuplicate)
		switch {
		case err != nil && !isDuplicate && !errors.Is(err, once.ErrFinished):
			return err
		case m.run.once.firstWith(r.Key, step) != step && !o.ShareKeys:
			return step.Collision()
		case !isDuplicate:
			m.run.once.ran.Store(true)
		default:
			m.run.once.skipped.Store(true)
			if o.OnDuplicate != nil {
				o.OnDuplicate(ctx, m)
			}
		}
		return nil
	}
}

// UnknownOutcome says that the run may have taken effect despite err, as when a provider's answer cannot
// be read. The message is dead-lettered now, as unknown, unless its [Once] has RunIfUnknown.
func UnknownOutcome(err error) error {
	return &engine.OutcomeError{Outcome: letter.OutcomeUnknown, Err: err}
}

// NoEffect tells [Once] that the run had no effect, even though err looks like a lost response. For example, a lookup may time
// out before any charge is made. The key is freed, and err is treated as usual.
func NoEffect(err error) error { return &engine.NoEffectError{Err: err} }

// onceSteps records what the steps under [Once] did in one run.
type onceSteps struct {
	// The ran field is set if any step has run for this message, in this run or an earlier run. The skipped field is set if any
	// step found the message to be a duplicate.
	ran, skipped atomic.Bool
	// unrecorded is set if a step may have taken effect, but the ledger has only the step's claim and not its result.
	unrecorded atomic.Bool
	// byKey maps each key to the first step that used it. It is allocated on first use, because every run has an onceSteps,
	// even without Once.
	byKey atomic.Pointer[sync.Map]
}

// firstWith records that a step has finished or skipped a key, and returns the first step that did so.
func (s *onceSteps) firstWith(key string, step *once.Step) any {
	s.byKey.CompareAndSwap(nil, new(sync.Map))
	first, _ := s.byKey.Load().LoadOrStore(key, step)
	return first
}

// result returns the error that the engine gets for a run. A success counts as a duplicate if
// every step under Once was skipped.
func (s *onceSteps) result(err error) error {
	if err == nil && s.skipped.Load() && !s.ran.Load() {
		return once.ErrDuplicate
	}
	if err != nil && s.unrecorded.Load() {
		// Report a timeout instead. If the history said "failed" or "unavailable", a retry would conclude that the claimed step
		// had no effect.
		if outcome := engine.DescribeRun(err, false).Outcome; outcome == letter.OutcomeFailed || outcome == letter.OutcomeUnavailable {
			return &engine.OutcomeError{Outcome: letter.OutcomeTimedOut, Err: err}
		}
	}
	return err
}
