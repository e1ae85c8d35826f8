package consumer

import (
	"context"
	"errors"
	"runtime/debug"
	"sync/atomic"

	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/engine"
)

// Middleware runs around each run of the handler. It calls next to decode the message and run the handler. It may pass next a
// different context, and may wrap the error that next returns. The message m is complete, except that its body is not decoded.
//
// Middleware cannot lose a message or break its order, whatever it does:
//   - If the handler fails or panics and the middleware returns nil, the run has still failed.
//   - If it returns nil without calling next, the run fails. To drop a message, return [Skip].
//   - If it replaces a [Permanent], [RetryAfter] or [Unavailable] error with a plain one, the outcome stays.
//     To change the outcome, it must return one of those errors itself.
//   - The handler runs at most once, and the run lasts until the handler has returned.
type Middleware func(ctx context.Context, m Message[Undecoded], next func(context.Context) error) error

// WithMiddleware adds middleware. The first is the outermost.
func WithMiddleware(middleware ...Middleware) Option {
	return func(o *adapt.Options) {
		for _, m := range middleware {
			o.Middleware = append(o.Middleware, adapt.Middleware{One: m})
		}
	}
}

var errNotCalled = errors.New("a middleware returned nil without calling next; to drop a message, return consumer.Skip")

// around returns inner with one middleware around it.
func (middleware Middleware) around(inner Handler[Undecoded]) Handler[Undecoded] {
	return func(ctx context.Context, m Message[Undecoded]) error {
		var claimed atomic.Bool
		var innerErr error
		ended := make(chan struct{})
		next := func(ctx context.Context) error {
			if claimed.Swap(true) {
				<-ended
				return innerErr
			}
			returned := false
			defer func() {
				if !returned { // the middleware may recover the panic
					innerErr = engine.Panicked(debug.Stack())
				}
				close(ended)
			}()
			innerErr, returned = inner(ctx, m), true
			return innerErr
		}
		// finish waits for any call of next that is in progress, and stops a later call from running the handler.
		finish := func() {
			if !claimed.Swap(true) {
				innerErr = errNotCalled
				close(ended)
			}
			<-ended
		}
		defer finish()
		err := middleware(ctx, m, next)
		finish()
		switch {
		case err == nil:
			return innerErr
		case engine.DecidingError(err) == nil && engine.DecidingError(innerErr) != nil:
			kept := *engine.DecidingError(innerErr)
			kept.Err = err
			return &kept
		default:
			return err
		}
	}
}
