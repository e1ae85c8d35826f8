package consumer_test

import (
	"cmp"
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumertest"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
)

// till counts the calls of each of its handlers.
type till map[string]int

func (c till) charge(context.Context, raw) error  { c["charge"]++; return nil }
func (c till) renamed(context.Context, raw) error { c["charge"]++; return nil }
func (c till) refund(context.Context, raw) error  { c["refund"]++; return nil }

// logged gives every handler the same function name.
//
//go:noinline
func logged(h consumer.Handler[[]byte]) consumer.Handler[[]byte] {
	return func(ctx context.Context, m raw) error { return h(ctx, m) }
}

type onceOptions = consumer.OnceOptions[[]byte]

func samePayment(raw) string { return "p-1" }

func TestARefundIsNotADuplicateOfItsCharge(t *testing.T) {
	byHand := func(charge, refund consumer.Handler[[]byte]) consumer.Handler[[]byte] {
		return func(ctx context.Context, m raw) error {
			return map[string]consumer.Handler[[]byte]{`{"type":"charge"}`: charge, `{"type":"refund"}`: refund}[m.Raw](ctx, m)
		}
	}
	plain := onceOptions{Key: samePayment}
	for name, build := range map[string]func(till, onceOptions, testing.TB) *consumertest.Consumer{
		"two functions": func(c till, o onceOptions, t testing.TB) *consumertest.Consumer {
			return consumertest.New(t, byHand(consumer.Once(c.charge, plain), consumer.Once(c.refund, o)))
		},
		"one wrapper": func(c till, o onceOptions, t testing.TB) *consumertest.Consumer {
			return consumertest.New(t, byHand(consumer.Once(logged(c.charge), plain), consumer.Once(logged(c.refund), o)))
		},
		"routes made in a loop": func(c till, o onceOptions, t testing.TB) *consumertest.Consumer {
			var routes []consumer.Route
			for name, h := range map[string]consumer.Handler[[]byte]{"charge": c.charge, "refund": c.refund} {
				routes = append(routes, consumer.On(name, consumer.Once(logged(h), map[string]onceOptions{"charge": plain, "refund": o}[name])))
			}
			return consumertest.New(t, consumer.Router(consumer.ByField("type"), routes...))
		},
	} {
		refundWith := func(o onceOptions) (consumertest.Result, till) {
			calls := till{}
			c := build(calls, o, t)
			c.Run(consumertest.Message{Body: `{"type":"charge"}`})
			return c.Run(consumertest.Message{Body: `{"type":"refund"}`})[0], calls
		}
		got, calls := refundWith(plain)
		require.NotNil(t, got.Letter, name)
		assert.Equal(t, []any{letter.Rejected, till{"charge": 1}}, []any{got.Letter.Reason, calls}, name)
		assert.Regexp(t, "Scope.*ShareKeys", got.Letter.Cause, name)

		got, calls = refundWith(onceOptions{Key: samePayment, Scope: "refund"})
		assert.Equal(t, []any{true, till{"charge": 1, "refund": 1}}, []any{got.Handled, calls}, name)
		got, calls = refundWith(onceOptions{Key: samePayment, ShareKeys: true})
		assert.Equal(t, []any{true, till{"charge": 1}}, []any{got.Skipped, calls}, name)
	}
}

func TestARenamedFunctionNeverRunsAFinishedKey(t *testing.T) {
	calls := till{}
	deployed := consumer.Once(calls.charge, onceOptions{Key: samePayment})
	c := consumertest.New(t, func(ctx context.Context, m raw) error { return deployed(ctx, m) })
	c.Run(consumertest.Message{Body: "sent at 1"})
	assert.True(t, c.Run(consumertest.Message{Body: "sent at 2"})[0].Skipped)

	deployed = consumer.Once(calls.renamed, onceOptions{Key: samePayment})
	assert.True(t, c.Run(consumertest.Message{Body: "sent at 1"})[0].Skipped)
	assert.Equal(t, letter.Rejected, c.Run(consumertest.Message{Body: "sent at 3"})[0].Letter.Reason, "it cannot be told from a refund")
	assert.Equal(t, till{"charge": 1}, calls)
}

func TestTheKeysOfTheSecondReleaseStillHold(t *testing.T) {
	w := newOnceWorld(t, "", onceOptions{}, func(context.Context, int) error { return nil })
	at := func(d time.Duration) string { return w.Now().Add(d).Format(time.RFC3339) }
	for _, state := range []string{"done", "unknown", "free"} {
		require.NoError(t, w.Deps.Table.Advance(t.Context(), ledger.Row{
			Key: ledger.Key{Partition: "c#once#" + ledger.HashKey("key "+state), Sort: "-"}, Serial: 2,
			Data: fmt.Sprintf(`{"version":1,"state":%q,"request_id":"r","token":"t","started_at":%q,"lease_until":%[2]q,"kept_until":%q}`, state, at(-time.Hour), at(time.Hour)),
		}))
		w.send(state)
	}
	w.drain()
	assert.Equal(t, map[string]int{"free": 1}, w.calls)
	assert.Equal(t, "unknown", w.onlyLetter().Message.Body)
	assert.EqualValues(t, 1, w.metric("Duplicates"))
}

func TestARunThatSkipsItsOwnFinishedStepIsHandled(t *testing.T) {
	for _, failures := range []int{1, 3} { // a retry, and a replay
		calls := till{}
		charge := consumer.Once(calls.charge, onceOptions{Key: samePayment, OnDuplicate: func(context.Context, raw) { calls["duplicate"]++ }})
		c := consumertest.New(t, func(ctx context.Context, m raw) error {
			calls["run"]++
			return cmp.Or(charge(ctx, m), map[bool]error{true: errBoom}[calls["run"] <= failures])
		})
		got := c.Run(consumertest.Message{Body: "m"})[0]
		if got.Letter != nil {
			got = c.Replay(got.Letter)[0]
		}
		assert.True(t, got.Handled)
		assert.Equal(t, till{"charge": 1, "run": failures + 1}, calls)
	}
}
