package consumer_test

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumertest"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/letter"
)

// These tests are about handlers with several steps, where one step's result must not hide another's.

func TestAStepAfterOnceIsRetried(t *testing.T) {
	type step = consumer.Handler[[]byte]
	for name, combine := range map[string]func(first, second step) step{
		"in turn": func(first, second step) step {
			return func(ctx context.Context, m consumer.Message[[]byte]) error {
				if err := first(ctx, m); err != nil {
					return err
				}
				return second(ctx, m)
			}
		},
		"joined": func(first, second step) step {
			return func(ctx context.Context, m consumer.Message[[]byte]) error {
				return errors.Join(first(ctx, m), second(ctx, m))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			var charges, emails int
			charge := consumer.Once(func(context.Context, consumer.Message[[]byte]) error {
				charges++
				return nil
			}, consumer.OnceOptions[[]byte]{})
			email := func(context.Context, consumer.Message[[]byte]) error {
				emails++
				return errors.New("no mail server")
			}
			got := consumertest.New(t, combine(charge, email)).Run(consumertest.Message{Body: "m"})[0]
			require.NotNil(t, got.Letter)
			assert.Equal(t, "no mail server", got.Letter.Error)
			assert.Equal(t, []int{1, 3}, []int{charges, emails})
		})
	}
}

func TestAMessageIsADuplicateOnlyIfNoStepUnderOnceRan(t *testing.T) {
	step := func(name string, failOn int) consumer.Handler[[]byte] {
		return consumer.Once(func(_ context.Context, m consumer.Message[[]byte]) error {
			if m.Attempt == failOn {
				return errors.New("not yet")
			}
			return nil
		}, consumer.OnceOptions[[]byte]{Key: func(m consumer.Message[[]byte]) string { return name + m.Raw }})
	}
	charge, email := step("charge ", 0), step("email ", 1)
	c := consumertest.New(t, func(ctx context.Context, m consumer.Message[[]byte]) error {
		return errors.Join(charge(ctx, m), email(ctx, m))
	})
	assert.True(t, c.Run(consumertest.Message{Body: "m"})[0].Handled)
	assert.True(t, c.Run(consumertest.Message{Body: "m"})[0].Skipped)
}

func TestWaitingForADuplicateIsNotReportedAsHeld(t *testing.T) {
	handler := consumer.Once(func(context.Context, consumer.Message[[]byte]) error {
		time.Sleep(50 * time.Millisecond) // so that the other copy finds this run under way
		return nil
	}, consumer.OnceOptions[[]byte]{Key: func(m consumer.Message[[]byte]) string { return m.Raw }})
	for _, got := range consumertest.New(t, handler).Run(consumertest.Message{Body: "m"}, consumertest.Message{Body: "m"}) {
		assert.False(t, got.Held)
	}
}

func TestSkipDecidesOnlyIfEveryJoinedErrorSkips(t *testing.T) {
	skip, failure := consumer.Skip(), errors.New("failure")
	resultOf := func(err error) consumertest.Result {
		handler := func(context.Context, consumer.Message[[]byte]) error { return err }
		return consumertest.New(t, handler).Run(consumertest.Message{Body: "m"})[0]
	}
	for i, err := range []error{errors.Join(skip, failure), errors.Join(failure, skip), errorList{skip, failure}, errorList{failure, skip}} {
		assert.NotNil(t, resultOf(err).Letter, "error %d", i)
	}
	for i, err := range []error{errors.Join(skip, nil), errors.Join(skip, skip), errorList{skip, skip}, errorList{skip, nil}} {
		assert.True(t, resultOf(err).Skipped, "error %d", i)
	}
}

func TestAStepWhoseSuccessWasNotRecordedIsNotRepeated(t *testing.T) {
	var charges, runs int
	charge := consumer.Once(func(context.Context, raw) error {
		charges++
		return nil
	}, consumer.OnceOptions[[]byte]{})
	w := newWorld(t, "", func(ctx context.Context, m raw) error {
		if runs++; runs == 2 { // so that the retry is in a process that does not remember the charge
			memstack.ProcessOf(ctx).Exit()
			return nil
		}
		return cmp.Or(charge(ctx, m), errBoom)
	})
	w.Fault = func(c memstack.Call) fakesqs.Fault {
		return fakesqs.Fault{Fail: c.Action == "Advance" && strings.Contains(c.Entries[0].Body, `"done"`)}
	}
	w.send("a")
	w.drain()
	assert.Equal(t, 1, charges)
	assert.Equal(t, letter.Unknown, w.onlyLetter().Reason)
}

func TestASecondStepWithTheDefaultKeyIsRejected(t *testing.T) {
	step := func() consumer.Handler[[]byte] {
		return consumer.Once(func(context.Context, raw) error { return nil }, consumer.OnceOptions[[]byte]{})
	}
	first, second := step(), step()
	run := func(next consumer.Handler[[]byte]) consumertest.Result {
		both := func(ctx context.Context, m raw) error { return cmp.Or(first(ctx, m), next(ctx, m)) }
		return consumertest.New(t, both).Run(consumertest.Message{Body: "m"})[0]
	}
	assert.True(t, run(first).Handled, "one step may be called twice")
	got := run(second)
	require.NotNil(t, got.Letter)
	assert.Equal(t, letter.Rejected, got.Letter.Reason)
	assert.Contains(t, got.Letter.Error, "give it a Key")
}
