package kafka_test

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"testing"

	"github.com/aws/aws-lambda-go/events"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/source/kafka"
	"github.com/siding-dlq/siding/shared/internal/source/stream"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/message"
)

func eventWith(fields string) []byte {
	return []byte(`{"eventSource":"aws:kafka","eventSourceArn":"arn","records":{"t-0":[{"topic":"t","partition":0,"offset":7` + fields + `}]}}`)
}

func recordWith(t *testing.T, fields string) *stream.Record {
	t.Helper()
	records, err := kafka.ParseEvent(eventWith(fields))
	require.NoError(t, err)
	return records[0]
}

func TestHeadersAreKeptExactly(t *testing.T) {
	r := recordWith(t, `,"headers":[{"b":[-23,233]},{"null":null},{"empty":[]},{},{"b":[0]}]`)
	assert.Equal(t, message.Attributes{
		{Name: "b", Value: "\xe9\xe9"}, {Name: "null", Null: true}, {Name: "empty"}, {Null: true}, {Name: "b", Value: "\x00"},
	}, r.Message.Attributes)
}

func TestTombstoneIsNotAnEmptyValue(t *testing.T) {
	assert.True(t, recordWith(t, ``).Message.Tombstone)
	assert.True(t, recordWith(t, `,"value":null`).Message.Tombstone)
	assert.False(t, recordWith(t, `,"value":""`).Message.Tombstone)
}

func TestDamageStaysWithItsRecord(t *testing.T) {
	r := recordWith(t, `,"key":"aw==","value":"%%%","headers":[{"h":[300]}]`)
	require.ErrorContains(t, r.Damage, "its value cannot be decoded")
	require.ErrorContains(t, r.Damage, "its headers cannot be decoded")
	assert.Equal(t, "k", r.Message.Key)
	assert.JSONEq(t, `{"value":"%%%","headers":[{"h":[300]}]}`, r.Message.Origin.Kafka.Extra)
}

func TestIDNamesTheClusterTopicPartitionAndOffset(t *testing.T) {
	r := kafka.Identity{Topic: "t", Offset: 7}
	assert.Regexp(t, `^[0-9a-f]{8}-t-0-7-[0-9a-f]{8}$`, kafka.ClusterOf("arn", "").ID(r))
	assert.Equal(t, kafka.ClusterOf("arn", "").ID(r), recordWith(t, ``).Message.ID)
	assert.NotEqual(t, kafka.ClusterOf("arn", "").ID(r), kafka.ClusterOf("other", "").ID(r))
	assert.Equal(t, kafka.ClusterOf("", "a:1,b:1").ID(r), kafka.ClusterOf("", "b:1,a:1").ID(r))
}

func TestARepeatedOffsetHasAnotherID(t *testing.T) {
	const original = `,"timestamp":5,"key":"aw==","value":"QQ=="`
	id := recordWith(t, original).Message.ID
	assert.Equal(t, id, recordWith(t, original).Message.ID, "a redelivery")
	for _, other := range []string{
		`,"timestamp":6,"key":"aw==","value":"QQ=="`,
		`,"timestamp":5,"key":"bA==","value":"QQ=="`,
		`,"timestamp":5,"key":"aw==","value":"Qg=="`,
		`,"timestamp":5,"value":"a0E="`,
	} {
		assert.NotEqual(t, id, recordWith(t, other).Message.ID, other)
	}
}

func TestSampleEventOfAWSLambdaGo(t *testing.T) {
	payload := testtool.LambdaSample(t, "kafka-event.json")
	var want events.KafkaEvent
	require.NoError(t, json.Unmarshal(payload, &want))

	records, err := kafka.ParseEvent(payload)
	require.NoError(t, err)
	require.Len(t, records, 1)
	got, theirs := records[0].Message, want.Records[records[0].Partition][0]
	require.NoError(t, records[0].Damage)
	assert.Equal(t, theirs.Value, base64.StdEncoding.EncodeToString([]byte(got.Body)))
	assert.Equal(t, theirs.Key, base64.StdEncoding.EncodeToString([]byte(got.Key)))
	assert.True(t, theirs.Timestamp.Equal(got.Origin.SentAt))
	require.Len(t, got.Attributes, len(theirs.Headers))
	for i, a := range got.Attributes {
		assert.Equal(t, string(theirs.Headers[i][a.Name]), a.Value)
	}
}

// Whatever is read survives the archive and an export unchanged.
func FuzzParseEvent(f *testing.F) {
	sample, err := os.ReadFile("../../../../events/kafka-drill.json")
	require.NoError(f, err)
	f.Add(sample)
	f.Add(eventWith(`,"key":"","value":"AP8=","timestamp":1798675200000000,"keySchemaMetadata":{"id":9007199254740993}`))
	f.Add(eventWith(`,"key":1,"value":"%","timestamp":"x","headers":[{"a":null},{},{"b":[-128,255]}]`))
	f.Fuzz(func(t *testing.T, payload []byte) {
		records, err := kafka.ParseEvent(payload)
		if err != nil {
			return
		}
		for _, r := range records {
			stored, err := r.Message.MarshalJSON()
			require.NoError(t, err)
			var archived message.Message
			require.NoError(t, archived.UnmarshalJSON(stored))
			require.Equal(t, r.Message, archived)

			exported, err := kafka.Kind{}.EventOf(archived)
			require.NoError(t, err)
			again, err := kafka.ParseEvent(exported)
			require.NoError(t, err)
			require.Equal(t, r.Message, again[0].Message)
		}
	})
}
