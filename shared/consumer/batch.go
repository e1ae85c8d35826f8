package consumer

import (
	"context"
	"errors"
	"runtime/debug"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/process"
	"github.com/siding-dlq/siding/shared/settings"
)

// BatchHandler processes up to batch_size messages in one call, within the consumer's timeout. A process makes one call at a
// time. A message whose body does not decode is dead-lettered, and is not in the batch.
//
// If the handler returns nil, every message is handled. To report that some messages failed, call [Message.Fail] on each, and
// return those errors joined with errors.Join. The other messages then count as handled.
//
// Any other error, a panic, a hang or a crash fails the whole call. Siding then calls again with fewer messages, until a
// message fails alone. Only that message spends an attempt. Returning [Skip] without [Message.Fail] also fails the whole call,
// unless the call has only one message.
//
// On an ordered source, a call has at most one message for each key, unless you pass [AllOrNothing].
type BatchHandler[T any] func(ctx context.Context, batch []Message[T]) error

// StartBatch runs h as this Lambda function. It does not return. It takes the options of [Start],
// except [WithMiddleware]. It refuses to start if main has called [Once].
func StartBatch[T any](h BatchHandler[T], options ...Option) {
	if mainCalledOnce.Load() {
		awsdeps.ExitIf(errOnceInBatch, "consumer")
	}
	var o adapt.Options
	Options(options...)(&o)
	var err error
	if o.BatchHandler, err = h.ForEngine(o); err == nil {
		err = process.Serve(nil, o)
	}
	awsdeps.ExitIf(err, "consumer")
}

// AllOrNothing declares that a [BatchHandler] handles either all of its messages or none, for example because it uses one
// transaction. A call may then have several messages with the same key, in order. If the handler calls [Message.Fail] on any
// message, even to skip it, the other messages run again. [Start] ignores this option.
func AllOrNothing() Option {
	return func(o *adapt.Options) { o.AllOrNothing = true }
}

// batchMiddleware is a middleware that wraps a batch handler's call. Only package tracing provides such a middleware.
// It cannot change the call's result.
type batchMiddleware = func(ctx context.Context, batch []Message[Undecoded], next func(context.Context) error) error

// ForEngine adapts h to the engine's interface. It is only for Siding's own packages, such as consumertest.
func (h BatchHandler[T]) ForEngine(o adapt.Options) (func(settings.Handling) *engine.BatchHandler, error) {
	if slices.ContainsFunc(o.Middleware, func(m adapt.Middleware) bool { return m.Batch == nil }) {
		return nil, errors.New("consumer.WithMiddleware wraps one message's run, so a batch handler cannot use it: wrap the handler in a function instead")
	}
	bodies := newBodyDecoder[T](nil)
	return func(handling settings.Handling) *engine.BatchHandler {
		return &engine.BatchHandler{AllOrNothing: o.AllOrNothing, Handle: func(ctx context.Context, members []engine.Member) error {
			undecoded := func(i int) Message[Undecoded] {
				m := messageOf(&members[i].Call, &handling, &o)
				m.run.member = &members[i]
				return m
			}
			var all []Message[Undecoded] // only middleware needs them all at once
			if len(o.Middleware) > 0 {
				all = make([]Message[Undecoded], len(members))
				for i := range all {
					all[i] = undecoded(i)
				}
				undecoded = func(i int) Message[Undecoded] { return all[i] }
			}
			var handlerErr error
			// The result of run is only for middleware, which must also see that a message did not decode.
			run := func(ctx context.Context) error {
				batch := bodies.decodeAll(ctx, members, undecoded, o.Unwrappers, handling.Concurrency)
				if len(batch) > 0 {
					handlerErr = h(ctx, batch)
				}
				if handlerErr == nil && len(batch) < len(members) {
					return members[slices.IndexFunc(members, func(m engine.Member) bool { return m.Err != nil })].Err
				}
				return handlerErr
			}
			for _, middleware := range slices.Backward(o.Middleware) {
				next := run
				run = func(ctx context.Context) error { return middleware.Batch.(batchMiddleware)(ctx, all, next) }
			}
			_ = run(ctx)
			return assignErrors(handlerErr, members, o.AllOrNothing)
		}}
	}, nil
}

// decodeAll returns the messages that decode, and sets Err on each member that does not decode. If a message fails to decode,
// later messages with the same key are left out too.
func (d *bodyDecoder[T]) decodeAll(ctx context.Context, members []engine.Member, undecoded func(int) Message[Undecoded], unwrappers []Unwrapper, concurrency int) []Message[T] {
	// Bodies are decoded outside the batch, because a body may point into itself, and messages move within the batch.
	batch, bodies := make([]Message[T], len(members)), make([]T, len(members))
	decode := func(ctx context.Context, m Message[Undecoded]) error {
		i := m.run.member.Place
		err := d.decode(ctx, &m, &bodies[i])
		batch[i] = as(m, bodies[i])
		return err
	}
	if len(unwrappers) == 0 {
		for i := range members {
			members[i].Err = decode(ctx, undecoded(i))
		}
	} else {
		runEach(ctx, unwrapping(unwrappers, decode), len(members), undecoded, concurrency) // an unwrapper may fetch the body
	}
	kept := 0
	for i := range members {
		member := &members[i]
		if member.Follows && members[i-1].Err != nil {
			member.Err = engine.ErrUndone
		}
		if member.Err == nil {
			if kept < i {
				batch[kept] = batch[i]
			}
			kept++
		}
	}
	return batch[:kept]
}

// runEach runs h on count messages concurrently, and stores each result in the message's member.
func runEach(ctx context.Context, h Handler[Undecoded], count int, message func(int) Message[Undecoded], concurrency int) {
	var running errgroup.Group
	running.SetLimit(concurrency)
	for i := range count {
		m := message(i)
		running.Go(func() error {
			returned := false
			defer func() {
				if _ = recover(); !returned {
					m.run.member.Err = engine.Panicked(debug.Stack())
				}
			}()
			m.run.member.Err, returned = h(ctx, m), true
			return nil
		})
	}
	_ = running.Wait() // the errors were stored in the members
}
