package ddbstream_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumer/ddbstream"
	"github.com/siding-dlq/siding/shared/consumertest"
	"github.com/siding-dlq/siding/shared/internal/payload"
	"github.com/siding-dlq/siding/shared/internal/source/dynamodb"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/internal/wire"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

type order struct {
	ID     string  `dynamodbav:"order_id"`
	Status string  `dynamodbav:"status"`
	Total  float64 `dynamodbav:"total"`
}

type change = ddbstream.Change[order]

const sample = "../../../events/dynamodb-orders.json"

var onStream = consumertest.WithSettings("dynamodb: {stream: 'arn:aws:dynamodb:us-east-1:111122223333:table/orders/stream/2026-12-01T00:00:00.000'}")

func TestAHandlerGetsEachKindOfChange(t *testing.T) {
	keys, placed, paid := order{ID: "o-1"}, order{"o-1", "placed", 19.99}, order{"o-1", "paid", 19.99}
	want := []change{
		{Kind: ddbstream.Insert, Keys: keys, New: &placed},
		{Kind: ddbstream.Modify, Keys: keys, Old: &placed, New: &paid},
		{Kind: ddbstream.Remove, Keys: keys, Old: &paid, Expired: true},
	}
	var got []change
	c := consumertest.New(t, func(_ context.Context, m consumer.Message[change]) error {
		got = append(got, m.Body)
		assert.Equal(t, "o-1", m.Key)
		return nil
	}, onStream)
	c.RunEvent(sample)
	assert.Equal(t, want, got)

	got = nil
	id := map[string]string{"order_id": "o-1"}
	c.Run(
		consumertest.Message{Change: &consumertest.Change{Keys: id, New: placed}},
		consumertest.Message{Change: &consumertest.Change{Keys: id, Old: placed, New: paid}},
		consumertest.Message{Change: &consumertest.Change{Keys: id, Old: paid, Expired: true}},
	)
	assert.Equal(t, want, got)
}

func TestWhatCannotBeDecodedIsAMalformedLetter(t *testing.T) {
	wrong := consumertest.Message{Change: &consumertest.Change{Keys: map[string]string{"order_id": "o-1"}, New: map[string]any{"total": []int{1}}}}
	for want, got := range map[string][]consumertest.Result{
		"NewImage: ":       consumertest.New(t, func(context.Context, consumer.Message[change]) error { return nil }, onStream).Run(wrong),
		"ddbstream.Change": consumertest.New(t, func(context.Context, consumer.Message[order]) error { return nil }, onStream).Run(wrong),
	} {
		require.NotNil(t, got[0].Letter, want)
		assert.Equal(t, letter.Malformed, got[0].Letter.Reason)
		assert.Contains(t, got[0].Letter.Error, want)
	}
}

// The sample has every type of attribute. The SDK's own reader of DynamoDB's JSON says what they should be.
func TestTheSampleOfAWSLambdaGo(t *testing.T) {
	messages, err := dynamodb.Kind{}.Messages(testtool.LambdaSample(t, "dynamodb-event.json"))
	require.NoError(t, err)
	require.Len(t, messages, 2)
	for i, m := range messages {
		var record struct {
			DynamoDB struct{ NewImage json.RawMessage }
		}
		require.NoError(t, json.Unmarshal([]byte(m.Body), &record))
		image, err := attributevalue.UnmarshalMapJSON(record.DynamoDB.NewImage)
		require.NoError(t, err)
		var want map[string]any
		require.NoError(t, attributevalue.UnmarshalMap(image, &want))
		var got ddbstream.Change[map[string]any]
		require.NoError(t, json.Unmarshal([]byte(m.Body), &got))
		assert.Equal(t, want, *got.New)
		assert.Equal(t, []any{"binary|data", i == 0}, []any{m.Key, got.Expired})

		// What --where and mask see has the same values.
		opened, err := payload.Open(m)
		require.NoError(t, err)
		plain, err := json.Marshal(map[string]any{"kind": "INSERT", "expired": i == 0, "keys": got.Keys, "new": want})
		require.NoError(t, err)
		assert.JSONEq(t, string(plain), opened.Body)

		// A masked letter has that body, and can still be exported as an event.
		event, err := dynamodb.Kind{}.EventOf(opened)
		require.NoError(t, err)
		exported, err := dynamodb.Kind{}.Messages(event)
		require.NoError(t, err)
		reopened, err := payload.Open(exported[0])
		require.NoError(t, err)
		assert.Equal(t, opened, reopened)
	}
}

// Whatever is read survives an export unchanged, and no record makes a decoder panic.
func FuzzRecord(f *testing.F) {
	event, err := os.ReadFile(sample)
	require.NoError(f, err)
	f.Add(event)
	f.Add([]byte(`{"Records":[{"eventID":"1","eventSource":"aws:dynamodb","eventName":"INSERT","dynamodb":{"SequenceNumber":"1",` +
		`"Keys":{"b":{"N":"x"},"a":{"B":"AA=="}},"OldImage":null,"NewImage":{"l":{"L":[{},{"M":7}]}}}}]}`))
	f.Fuzz(func(t *testing.T, event []byte) {
		messages, _ := dynamodb.Kind{}.Messages(event)
		for _, m := range messages {
			_ = new(ddbstream.Change[map[string]any]).UnmarshalJSON([]byte(m.Body))
			_, _ = payload.Open(m)
			exported, err := dynamodb.Kind{}.EventOf(m)
			require.NoError(t, err)
			again, err := dynamodb.Kind{}.Messages(exported)
			require.NoError(t, err)
			require.Equal(t, []message.Message{m}, again)
		}
	})
}

// An item that both readers accept has the same values in each.
func FuzzItemAgainstTheSDK(f *testing.F) {
	f.Add(`{"a\u00e9\"" : {"S":"键\\\n\ud83d\ude00"}, "l":{"L":[{"NULL":true},{"BOOL":false},{"M":{}},{"L":[]},{"BS":["AA=="]}]}}`)
	f.Add(`{"a":{"S":"x","N":"1"},"b":[`)
	f.Fuzz(func(t *testing.T, image string) {
		var got ddbstream.Change[map[string]any]
		record := []byte(`{"eventName":"INSERT","x":[1,{"y":"}"}],"dynamodb":{"Keys":` + image + "}}")
		if got.UnmarshalJSON(record) != nil || !json.Valid([]byte(image)) || wire.CheckUnambiguous(record) != nil {
			return
		}
		item, err := attributevalue.UnmarshalMapJSON([]byte(image))
		require.NoError(t, err)
		var want map[string]any
		require.NoError(t, attributevalue.UnmarshalMap(item, &want))
		assert.Equal(t, fmt.Sprintf("%#v", want), fmt.Sprintf("%#v", got.Keys)) // as NaN differs from itself
	})
}
