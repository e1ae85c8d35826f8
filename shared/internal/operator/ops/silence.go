package ops

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// ErrSilent is the cause of a context that GiveUpAfter ended.
var ErrSilent = errors.New("AWS has not answered")

// isUnanswered reports whether a call to AWS failed for lack of any reply.
func isUnanswered(err error) bool {
	_, unsent := errors.AsType[*smithyhttp.RequestSendError](err)
	_, ofAWS := errors.AsType[*smithy.OperationError](err)
	return unsent || errors.Is(err, ErrSilent) || (ofAWS && errors.Is(err, context.DeadlineExceeded))
}

// GiveUpAfter returns a context that is cancelled once the stage's AWS calls that use it have gone unanswered for
// limit. Unlike a deadline, it does not cut off a long search that is making progress.
func GiveUpAfter(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	w := &silenceWatch{limit: limit, giveUp: func() { cancel(fmt.Errorf("%w for %s", ErrSilent, limit)) }}
	return context.WithValue(ctx, silenceKey{}, w), func() { cancel(nil) }
}

type silenceKey struct{}

type silenceWatch struct {
	limit  time.Duration
	giveUp func()

	mu    sync.Mutex
	calls int
	// timer starts at the first call after the last answer. A call that fails with no answer leaves the timer running, so that
	// several such calls in a row share one limit.
	timer *time.Timer
}

// update changes the number of calls under way.
func (w *silenceWatch) update(calls int, answered bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if answered && w.timer != nil {
		w.timer.Stop()
		w.timer = nil
	}
	if w.calls += calls; w.calls > 0 && w.timer == nil {
		w.timer = time.AfterFunc(w.limit, w.giveUp)
	}
}

// watchSilence is an option for every client of a stage. It reports each call to the watch that GiveUpAfter put in the context.
func watchSilence(stack *middleware.Stack) error {
	watch := middleware.InitializeMiddlewareFunc("WatchSilence", func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (_ middleware.InitializeOutput, _ middleware.Metadata, err error) {
		if w, ok := ctx.Value(silenceKey{}).(*silenceWatch); ok {
			w.update(1, false)
			defer func() { w.update(-1, ctx.Err() == nil && !isUnanswered(err)) }()
		}
		return next.HandleInitialize(ctx, in)
	})
	return stack.Initialize.Add(watch, middleware.After)
}
