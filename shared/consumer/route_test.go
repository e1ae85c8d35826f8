package consumer_test

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// routed returns a consumer that rejects "no" and fails the rest, and whose
// exhausted letters go to notify.
func routed(t *testing.T, notify consumer.Handler[[]byte]) *memstack.Consumer {
	t.Helper()
	p, err := plan.Parse("test", "test.yaml", []byte(`consumers:
  first: {handler: ./c, on_dead_letter: [{consumer: notify, reasons: [exhausted]}]}
  notify: {handler: ./c}`))
	require.NoError(t, err)
	first, err := memstack.New(p, p.Consumers[0], adapt.Handler(consumer.Handler[[]byte](func(_ context.Context, m raw) error {
		if m.Raw == "no" {
			return consumer.Permanent(errBoom)
		}
		return errBoom
	})), io.Discard)
	require.NoError(t, err)
	_, err = first.Add(p.Consumers[1], adapt.Handler(notify))
	require.NoError(t, err)
	return first
}

func TestADeadLetterHandlerGetsTheMessageAndItsCauseOnceArchived(t *testing.T) {
	var got []raw
	var r *memstack.Consumer
	r = routed(t, func(_ context.Context, m raw) error {
		letters, err := r.Letters()
		assert.NoError(t, err)
		assert.Len(t, letters, 2)
		got = append(got, m)
		return nil
	})
	body := strings.Repeat(`"`, 900_000) // it spills on the way
	id, err := r.Publish(message.Message{Body: body, Attributes: message.Attributes{{Name: "tenant", Value: "acme"}}})
	require.NoError(t, err)
	_, err = r.Publish(message.Message{Body: "no"})
	require.NoError(t, err)
	require.NoError(t, r.Drain(t.Context()))

	require.Len(t, got, 1)
	assert.Len(t, got[0].Raw, len(body))
	assert.Equal(t, message.Attributes{{Name: "tenant", Type: "String", Value: "acme"}}, got[0].Attributes)
	dead := got[0].DeadLetter
	require.NotNil(t, dead)
	assert.Equal(t, []any{"first", id, "exhausted", "boom", 3}, []any{dead.Consumer, dead.ID, dead.Reason, dead.Error, dead.Attempts})
}

func TestALetterStaysInTheDLQUntilItsHandlerHasIt(t *testing.T) {
	r := routed(t, failing(consumer.Permanent(errBoom), "m"))
	end := r.Now().Add(time.Hour)
	r.Fault = func(c memstack.Call) fakesqs.Fault {
		return fakesqs.Fault{Fail: strings.HasSuffix(c.Queue, "notify-retry") && r.Now().Before(end)}
	}
	_, err := r.Publish(message.Message{Body: "m"})
	require.NoError(t, err)
	require.NoError(t, r.Drain(t.Context()))

	letters, err := r.Letters()
	require.NoError(t, err)
	reasons := map[string]letter.Reason{}
	for _, l := range letters {
		reasons[l.Consumer] = l.Reason
	}
	assert.Equal(t, map[string]letter.Reason{"first": letter.Exhausted, "notify": letter.Rejected}, reasons)
}

func TestATypedDeadLetterHandlerHearsOfAMalformedMessage(t *testing.T) {
	var got consumer.Message[Order]
	handle := adapt.Handler(consumer.Handler[Order](func(_ context.Context, m consumer.Message[Order]) error {
		got = m
		return nil
	}))(settings.Handling{})
	m := message.Message{Body: `{"order_id":"o-1"`, Origin: message.Origin{DeadLetter: message.DeadLetter{Consumer: "first", Reason: "malformed"}}}
	require.NoError(t, handle(t.Context(), engine.Call{Message: &m}))
	assert.Equal(t, []any{Order{}, m.Body}, []any{got.Body, got.Raw})
}

func TestADeadLetterHandlerGetsThePayloadOfAnSNSNotificationAsItsConsumerDid(t *testing.T) {
	p, err := plan.Parse("test", "test.yaml", []byte(`consumers:
  early: {handler: ./c, on_dead_letter: [last]}
  first: {handler: ./c, sqs: {unwrap_sns: true}, on_dead_letter: [early, keeps]}
  keeps: {handler: ./c, sqs: {unwrap_sns: false}}
  last: {handler: ./c}`))
	require.NoError(t, err)
	var got sync.Map
	rejecting := func(name string) memstack.HandlerFor {
		return adapt.Handler(consumer.Handler[Order](func(_ context.Context, m consumer.Message[Order]) error {
			got.Store(name, m.Body.ID)
			return consumer.Permanent(errBoom)
		}))
	}
	first, err := memstack.New(p, p.Consumers[1], rejecting("first"), io.Discard)
	require.NoError(t, err)
	for _, c := range slices.Delete(slices.Clone(p.Consumers), 1, 2) {
		_, err = first.Add(c, rejecting(c.Name))
		require.NoError(t, err)
	}
	_, err = first.Publish(message.Message{Body: `{"Type":"Notification","TopicArn":"t","Message":"{\"order_id\":\"o-1\"}"}`})
	require.NoError(t, err)
	require.NoError(t, first.Drain(t.Context()))

	assert.Equal(t, map[any]any{"first": "o-1", "early": "o-1", "last": "o-1", "keeps": ""}, maps.Collect(got.Range))
}

func TestADeadLetterHandlerInheritsUnwrapSNSOnlyForLetters(t *testing.T) {
	p, err := plan.Parse("test", "test.yaml", []byte(`consumers:
  audit: {handler: ./c}
  first: {handler: ./c, sqs: {unwrap_sns: true}, on_dead_letter: [audit]}`))
	require.NoError(t, err)
	var got string
	handle := adapt.Handler(consumer.Handler[[]byte](func(_ context.Context, m consumer.Message[[]byte]) error {
		got = m.Raw
		return nil
	}))(p.Consumers[0].Handling)
	own := message.Message{Body: `{"Type":"Notification","TopicArn":"t","Message":"x"}`}
	require.NoError(t, handle(t.Context(), engine.Call{Message: &own}))
	assert.Equal(t, own.Body, got)
}
