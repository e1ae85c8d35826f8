package rabbitmq_test

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq"
	"github.com/siding-dlq/siding/shared/internal/source/stream"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/message"
)

func eventWith(messages ...string) []byte {
	return []byte(`{"eventSource":"aws:rmq","eventSourceArn":"arn","rmqMessagesByQueue":{"a::b::/":[` + strings.Join(messages, ",") + `]}}`)
}

func parse(t *testing.T, messages ...string) []*stream.Record {
	t.Helper()
	records, err := rabbitmq.ParseEvent(eventWith(messages...))
	require.NoError(t, err)
	return records
}

func TestPropertiesAreKeptAsDelivered(t *testing.T) {
	const properties = `{"priority":null,"messageId":null,"timestamp":12,"headers":{"big":9007199254740993,"none":null,"nested":{"a":[{"bytes":[-23]}]},"text":{"bytes":[-23,233]}}}`
	m := parse(t, `{"basicProperties":`+properties+`,"data":"AP8="}`)[0].Message
	assert.Equal(t, message.RabbitMQOrigin{Queue: "a::b", VirtualHost: "/", Properties: properties}, m.Origin.RabbitMQ)
	assert.Equal(t, "\x00\xff", m.Body)
	assert.Equal(t, message.Attributes{
		{Name: "big", Type: "JSON", Value: "9007199254740993"},
		{Name: "nested", Type: "JSON", Value: `{"a":[{"bytes":[-23]}]}`},
		{Name: "none", Null: true},
		{Name: "text", Value: "\xe9\xe9"},
	}, m.Attributes)
}

func TestDifferentMessagesHaveDifferentIDs(t *testing.T) {
	const anonymous, first, second = `{"data":"QQ=="}`, `{"basicProperties":{"messageId":"m"},"data":"QQ=="}`, `{"basicProperties":{"messageId":"m"},"data":"Qg=="}`
	r := parse(t, anonymous, anonymous, first, second, first)
	assert.NotEqual(t, r[0].Message.ID, r[1].Message.ID)
	assert.NotEqual(t, r[2].Message.ID, r[3].Message.ID, "a producer reused its id")
	assert.Equal(t, r[2].Message.ID, r[4].Message.ID, "the same message came again")
	assert.True(t, strings.HasPrefix(r[2].Message.ID, "m-"))
}

func TestFirstDeathIsRead(t *testing.T) {
	const work = `{"queue":{"bytes":[119]},"exchange":{"bytes":[]},"reason":"rejected","count":3,"routing-keys":[{"bytes":[107]}]}`
	const wait = `{"queue":"wait","exchange":"x","reason":"expired","count":2}`
	want := message.RabbitMQDeath{Queue: "w", RoutingKeys: []string{"k"}, Count: 3, Reason: "rejected"}
	for _, headers := range []string{
		`"x-death":[` + wait + `,` + work + `]`,
		`"x-death":[` + work + `,` + wait + `],"x-first-death-queue":"w","x-first-death-reason":"rejected"`,
	} {
		assert.Equal(t, want, parse(t, `{"basicProperties":{"headers":{`+headers+`}}}`)[0].Message.Origin.RabbitMQ.Death)
	}
}

func TestSampleEventOfAWSLambdaGo(t *testing.T) {
	payload := testtool.LambdaSample(t, "rabbitmq-event.json")
	var want events.RabbitMQEvent
	require.NoError(t, json.Unmarshal(payload, &want))
	records, err := rabbitmq.ParseEvent(payload)
	require.NoError(t, err)
	require.Len(t, records, 1)
	got, theirs := records[0].Message, want.MessagesByQueue[records[0].Message.Origin.RabbitMQ.Queue+"::"+records[0].Message.Origin.RabbitMQ.VirtualHost][0]
	assert.Equal(t, theirs.Data, base64.StdEncoding.EncodeToString([]byte(got.Body)))
	var properties events.RabbitMQBasicProperties
	require.NoError(t, json.Unmarshal([]byte(got.Origin.RabbitMQ.Properties), &properties))
	assert.Equal(t, theirs.BasicProperties, properties)
	header, _ := got.Attributes.Get("header1")
	assert.Equal(t, "value1", header)
}

// Whatever is read survives the archive and an export unchanged.
func FuzzParseEvent(f *testing.F) {
	sample, err := os.ReadFile("../../../../events/rabbitmq-drill.json")
	require.NoError(f, err)
	f.Add(sample)
	f.Add(eventWith(`{"data":"%","basicProperties":{"messageId":5,"headers":{"x-death":[{"count":"x","queue":{"bytes":[97]}}]}}}`, `{}`))
	f.Fuzz(func(t *testing.T, payload []byte) {
		records, _ := rabbitmq.ParseEvent(payload)
		for _, r := range records {
			stored, err := r.Message.MarshalJSON()
			require.NoError(t, err)
			var archived message.Message
			require.NoError(t, archived.UnmarshalJSON(stored))
			exported, err := rabbitmq.Kind{}.EventOf(archived)
			require.NoError(t, err)
			again, err := rabbitmq.ParseEvent(exported)
			require.NoError(t, err)
			require.Equal(t, r.Message.Body, again[0].Message.Body)
			require.Equal(t, r.Message.Attributes, archived.Attributes)
			require.Len(t, again[0].Message.Attributes, len(archived.Attributes))
		}
	})
}

func TestReplayMarkHoldsOnlyForItsOwnMessage(t *testing.T) {
	died := func(queue, data, mark string) message.Message {
		return parse(t, `{"data":"`+data+`","basicProperties":{"headers":{"x-death":[{"queue":"`+queue+`"}],"x-siding-replay":"`+mark+`"}}}`)[0].Message
	}
	first := died("work", "QQ==", "")
	mark := rabbitmq.ReplayMark(first.ID, 2)
	id, replay, ok := rabbitmq.Replayed(died("work", "QQ==", mark))
	require.True(t, ok)
	assert.Equal(t, first.ID, id)
	assert.Equal(t, 2, replay)

	for name, m := range map[string]message.Message{
		"no mark":       first,
		"another body":  died("work", "Qg==", mark),
		"another queue": died("next", "QQ==", mark),
		"no replay":     died("work", "QQ==", "-1:"+first.ID),
		"a long id":     died("work", "QQ==", "2:"+strings.Repeat("x", 2000)+first.ID),
	} {
		_, _, ok := rabbitmq.Replayed(m)
		assert.False(t, ok, name)
	}
}

func TestAReplayPassesOverADelayQueue(t *testing.T) {
	const (
		delay    = `{"queue":"delay","reason":"expired","original-expiration":"5"}`
		rejected = `{"queue":"work","reason":"rejected"}`
		stale    = `{"queue":"work","reason":"expired"}`
		wait     = `{"queue":"wait","reason":"expired"}`
	)
	for deaths, want := range map[string]string{
		delay:                               "delay",
		rejected + "," + delay:              "work",
		stale + "," + delay:                 "work",
		rejected + "," + wait + "," + delay: "work",
		rejected + "," + wait:               "wait", // whose own TTL moves it on
		delay + "," + rejected:              "work",
	} {
		origin := parse(t, `{"basicProperties":{"headers":{"x-death":[`+deaths+`]}}}`)[0].Message.Origin.RabbitMQ
		assert.Equal(t, want, rabbitmq.ReplayQueue(origin), deaths)
	}
}
