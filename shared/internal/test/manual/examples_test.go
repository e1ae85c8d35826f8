package main

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumer/ddbstream"
	"github.com/siding-dlq/siding/shared/consumertest"
)

func timed(ctx context.Context, m consumer.Message[consumer.Undecoded], next func(context.Context) error) error {
	start := time.Now()
	err := next(ctx) // decodes the body and runs the handler
	m.Logger().Info("ran", "took", time.Since(start))
	return err
}

func TestMiddleware(t *testing.T) {
	var log bytes.Buffer
	accept := func(context.Context, consumer.Message[Order]) error { return nil }
	c := consumertest.New(t, accept, consumer.WithMiddleware(timed), consumer.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	assert.True(t, c.Run(consumertest.Message{Body: `{}`})[0].Handled)
	assert.Contains(t, log.String(), "took=")
}

func TestNamingACause(t *testing.T) {
	schedule := func(_ context.Context, m consumer.Message[Order]) error {
		_, err := time.LoadLocation(m.Body.ID)
		return consumer.WithCause("unknown time zone", err)
	}
	got := consumertest.New(t, schedule).Run(consumertest.Message{Body: `{"id":"Mars/Olympus"}`})
	require.NotNil(t, got[0].Letter)
	assert.Equal(t, "unknown time zone", got[0].Letter.Cause)
}

func TestNamingTheFailedRowsOfABatch(t *testing.T) {
	calls := 0
	write := func(ctx context.Context, batch []consumer.Message[Order]) error {
		calls++
		var response struct{ Items []struct{ Err error } }
		for i := range batch {
			response.Items = append(response.Items, struct{ Err error }{insert(ctx, batch[i:i+1])})
		}
		var errs []error
		for i, item := range response.Items {
			if item.Err != nil {
				errs = append(errs, batch[i].Fail(item.Err))
			}
		}
		return errors.Join(errs...)
	}
	c := consumertest.NewBatch(t, write, consumertest.WithSettings("retry: {attempts: 1}"))
	got := c.Run(consumertest.Message{Body: `{}`}, consumertest.Message{Body: `{"id":"o1"}`})
	assert.NotNil(t, got[0].Letter)
	assert.True(t, got[1].Handled)
	assert.Equal(t, 1, calls, "the batch is not split")
}

func TestABlockedKey(t *testing.T) {
	fixed := false
	charge := func(context.Context, consumer.Message[Order]) error {
		if !fixed {
			return errors.New("a bug")
		}
		return nil
	}
	first, second := consumertest.Message{Key: "k", Body: `{"id":"o1"}`}, consumertest.Message{Key: "k", Body: `{"id":"o2"}`}

	c := consumertest.New(t, charge, consumertest.WithSettings("{sqs: {fifo: true}, strict_order: true}"))
	got := c.Run(first, second) // both have one Key, and the first fails
	require.True(t, got[1].Parked)

	fixed = true // stands for deploying a fix
	got = c.Replay(got[0].Letter)
	require.True(t, got[0].Handled && got[1].Handled)
}

type Item struct {
	ID     string `dynamodbav:"order_id"`
	Status string `dynamodbav:"status"`
}

func (index searchIndex) update(ctx context.Context, m consumer.Message[ddbstream.Change[Item]]) error {
	if m.Body.Kind == ddbstream.Remove {
		return index.Delete(ctx, m.Body.Keys.ID)
	}
	return index.Put(ctx, m.Body.New)
}

type searchIndex map[string]Item

func (index searchIndex) Put(_ context.Context, item *Item) error {
	index[item.ID] = *item
	return nil
}

func (index searchIndex) Delete(_ context.Context, id string) error {
	delete(index, id)
	return nil
}

func TestADynamoDBStream(t *testing.T) {
	const streamARN = "arn:aws:dynamodb:eu-west-1:123456789012:table/orders/stream/2026-12-01T00:00:00.000"
	index, item := searchIndex{}, Item{ID: "o-1", Status: "paid"}

	c := consumertest.New(t, index.update, consumertest.WithSettings("dynamodb: {stream: "+streamARN+"}"))
	c.Run(consumertest.Message{Change: &consumertest.Change{Keys: map[string]string{"order_id": "o-1"}, New: item}})
	assert.Equal(t, searchIndex{"o-1": item}, index)

	c.Run(consumertest.Message{Change: &consumertest.Change{Keys: map[string]string{"order_id": "o-1"}, Old: item}})
	assert.Empty(t, index)
}
