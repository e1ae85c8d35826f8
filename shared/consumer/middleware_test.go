package consumer_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/letter"
)

type (
	undecoded = consumer.Message[consumer.Undecoded]
	next      = func(context.Context) error
)

// badMiddleware is the ways in which middleware could lose a message or break its order.
var badMiddleware = map[string]consumer.Middleware{
	"swallows errors": func(ctx context.Context, _ undecoded, next next) error { _ = next(ctx); return nil },
	"flattens errors": func(ctx context.Context, _ undecoded, next next) error {
		if err := next(ctx); err != nil {
			return errors.New(err.Error())
		}
		return nil
	},
	"recovers": func(ctx context.Context, _ undecoded, next next) error {
		defer func() { _ = recover() }()
		return next(ctx)
	},
	"retries": func(ctx context.Context, _ undecoded, next next) error { _ = next(ctx); return next(ctx) },
	"returns early": func(ctx context.Context, _ undecoded, next next) error {
		go func() {
			defer func() { _ = recover() }()
			_ = next(ctx)
		}()
		time.Sleep(time.Millisecond)
		return nil
	},
}

func TestNoOrderOfMiddlewareWeakensAGuarantee(t *testing.T) {
	for outerName, outer := range badMiddleware {
		for innerName, inner := range badMiddleware {
			t.Run(outerName+", "+innerName, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					var running atomic.Int32
					w := newWorld(t, fifo, func(_ context.Context, m raw) error {
						assert.EqualValues(t, 1, running.Add(1))
						defer running.Add(-1)
						time.Sleep(time.Second)
						if m.Raw == "A-panic" {
							panic("oh no")
						}
						return map[string]error{"A-fail": errBoom, "A-reject": consumer.Permanent(errBoom)}[m.Raw]
					}, consumer.WithMiddleware(outer, inner))
					w.send("A-fail", "A-reject", "A-panic", "A-ok")
					w.drain()
					assert.Equal(t, strings.Fields("A-fail A-fail A-fail A-reject A-panic A-panic A-panic A-ok"), w.order("A"))
					reasons := map[string]letter.Reason{}
					for _, l := range w.letters() {
						reasons[l.Message.Body] = l.Reason
					}
					assert.Equal(t, map[string]letter.Reason{"A-fail": letter.Exhausted, "A-reject": letter.Rejected, "A-panic": letter.Exhausted}, reasons)
				})
			})
		}
	}
}

func TestMiddlewareMustSaySoToDropAMessage(t *testing.T) {
	w := newWorld(t, "", failing(nil), consumer.WithMiddleware(func(_ context.Context, m undecoded, _ next) error {
		return map[string]error{"skipped": consumer.Skip(), "joined": errors.Join(consumer.Skip(), errBoom)}[m.Raw]
	}))
	w.send("skipped", "forgotten", "joined")
	w.drain()
	errs := map[string]string{}
	for _, l := range w.letters() {
		errs[l.Message.Body] = l.Error
	}
	assert.Len(t, errs, 2)
	assert.Contains(t, errs["forgotten"], "without calling next")
	assert.Contains(t, errs["joined"], "boom")
	assert.EqualValues(t, 1, w.metric("Skipped"))
	assert.Zero(t, w.metric("Handled"))
}

func TestASkipDoesNotReleaseTheBrake(t *testing.T) {
	w := newWorld(t, "", func(_ context.Context, m raw) error {
		if strings.HasPrefix(m.Raw, "other") {
			return consumer.Skip()
		}
		return errBoom
	})
	w.sendKeyed("needs", 20, 20)
	w.sendKeyed("other", 20, 20)
	require.NoError(t, w.RunFor(t.Context(), time.Minute))
	assert.Empty(t, w.letters())
}

func TestAHookCannotFailTheBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		w := newWorld(t, "", failing(nil),
			consumer.FlushTelemetry(func(context.Context) error { calls.Add(1); return errBoom }),
			consumer.FlushTelemetry(func(context.Context) error { calls.Add(1); panic("oh no") }),
			consumer.FlushTelemetry(func(context.Context) error { calls.Add(1); <-t.Context().Done(); return nil }))
		w.send("a", "b")
		assert.Empty(t, w.step())
		assert.EqualValues(t, 3, calls.Load())
	})
}

func TestErrorTextsAreLoggedOnlyByChoice(t *testing.T) {
	for _, chosen := range []bool{false, true} {
		var lines bytes.Buffer
		options := []consumer.Option{consumer.WithLogger(slog.New(slog.NewTextHandler(&lines, nil)))}
		if chosen {
			options = append(options, consumer.WithErrorsLogged())
		}
		w := newWorld(t, "", failing(errBoom, "a"), options...)
		w.send("a")
		w.drain()
		assert.Contains(t, lines.String(), "message failed")
		assert.Equal(t, chosen, strings.Contains(lines.String(), "boom"))
		assert.NotContains(t, w.log.String(), "message failed")
		assert.EqualValues(t, 3, w.metric("Failed"))
	}
}

func TestTheLogLevelIsLambdas(t *testing.T) {
	t.Setenv("AWS_LAMBDA_LOG_LEVEL", "ERROR")
	w := newWorld(t, "", failing(errBoom, "a"))
	w.send("a")
	w.drain()
	assert.NotContains(t, w.log.String(), "message failed")
	assert.Contains(t, w.log.String(), "message dead-lettered")
	assert.EqualValues(t, 3, w.metric("Failed"))
}

func TestAHandlerCanNameItsCause(t *testing.T) {
	w := newWorld(t, "", func(_ context.Context, m raw) error {
		return consumer.Permanent(consumer.WithCause("declined\nby 3DS", fmt.Errorf("no money for %s", m.Raw)))
	})
	w.send("ann", "bob")
	w.drain()
	require.Len(t, w.letters(), 2)
	for _, l := range w.letters() {
		assert.Equal(t, []any{letter.Rejected, "declined by 3DS", "no money for " + l.Message.Body}, []any{l.Reason, l.Cause, l.Error})
	}
}

func TestAnUnwrapperChangesOnlyWhatTheHandlerSees(t *testing.T) {
	tries := 0
	w := newWorld(t, "", failing(errBoom, "LOUD"), consumer.WithUnwrapper(func(_ context.Context, body string) (string, error) {
		if body == "damaged" {
			return "", errBoom
		}
		if body == "remote" {
			if tries++; tries < 5 {
				return "", consumer.Unavailable(errBoom)
			}
		}
		return strings.ToUpper(body), nil
	}))
	w.send("loud", "damaged", "remote")
	w.drain()
	assert.Equal(t, []int{1}, w.attempts("REMOTE"))
	reasons := map[string]letter.Reason{}
	for _, l := range w.letters() {
		reasons[l.Message.Body] = l.Reason
	}
	assert.Equal(t, map[string]letter.Reason{"loud": letter.Exhausted, "damaged": letter.Malformed}, reasons)
}
