package publish

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	kafkasource "github.com/siding-dlq/siding/shared/internal/source/kafka"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/publisher"
	"github.com/siding-dlq/siding/shared/publisher/kafka"
	"github.com/siding-dlq/siding/shared/settings"
)

const stageFile = `
publish: {to: [plain, ordered, full, spills, log, news], default: plain}
topics: {news: }
consumers:
  plain: {handler: ./h, priorities: {urgent: 2, normal: 2}, subscribe: [{topic: news, routing_keys: [a]}]}
  ordered: {handler: ./h, sqs: {fifo: true}}
  full: {handler: ./h, max_length: 1}
  spills: {handler: ./h, max_length: 1, on_overflow: dead-letter}
  hidden: {handler: ./h}
  log: {handler: ./h, kafka: {topic: log, brokers: [localhost:1], auth: none, start: earliest}}
`

const queuePrefix = "http://sqs.invalid/" + fakesqs.Account + "/"

type world struct {
	API
	sqs *fakesqs.Server
	log strings.Builder
}

func newWorld(t testing.TB, brokers ...string) *world {
	t.Helper()
	p, err := plan.Parse("test", "test.yaml", []byte(stageFile))
	require.NoError(t, err)
	w := &world{sqs: fakesqs.New(fakesqs.Options{})}
	for _, c := range p.Consumers {
		for _, q := range p.QueuesOf(c) {
			in := &sqs.CreateQueueInput{QueueName: &q.Name}
			if q.FIFO {
				in.Attributes = map[string]string{"FifoQueue": "true"}
			}
			_, err := w.sqs.Client().CreateQueue(t.Context(), in)
			require.NoError(t, err)
		}
	}
	targets := p.Targets(p.Publish.Function.Reach.Targets, plan.Locations{
		Queue: func(q plan.Queue) (string, string) { return fakesqs.ARN(q.Name), queuePrefix + q.Name },
		Kafka: func(k plan.KafkaSource) settings.KafkaTopic { k.Brokers = brokers; return k.KafkaTopic },
	})
	o := w.sqs.Client().Options()
	cfg := aws.Config{
		Region: o.Region, BaseEndpoint: o.BaseEndpoint, Credentials: aws.AnonymousCredentials{}, HTTPClient: o.HTTPClient,
		Retryer: func() aws.Retryer { return o.Retryer },
	}
	var drivers []publisher.Driver
	if len(brokers) > 0 {
		drivers = append(drivers, kafka.Driver)
	}
	w.API = API{Publisher: publisher.New(cfg, targets, drivers...), Default: p.Publish.Default, Log: slog.New(slog.NewJSONHandler(&w.log, nil))}
	t.Cleanup(w.Publisher.Close)
	return w
}

func (w *world) request(t testing.TB, method, path, body string) (int, answer) {
	t.Helper()
	event := events.LambdaFunctionURLRequest{RawPath: path, Body: base64.StdEncoding.EncodeToString([]byte(body)), IsBase64Encoded: true}
	event.RequestContext.HTTP.Method = method
	response, err := w.Handle(t.Context(), event)
	require.NoError(t, err)
	var a answer
	require.NoError(t, json.Unmarshal([]byte(response.Body), &a))
	return response.StatusCode, a
}

func (w *world) post(t testing.TB, body string) (int, answer) {
	return w.request(t, http.MethodPost, Path, body)
}

func (w *world) receive(t *testing.T, queue string) []types.Message {
	t.Helper()
	out, err := w.sqs.Client().ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{
		QueueUrl: new(queuePrefix + "siding-test-" + queue), MessageAttributeNames: []string{"All"},
	})
	require.NoError(t, err)
	return out.Messages
}

func TestTheAnswerIsTheIDOfTheQueuedMessage(t *testing.T) {
	w := newWorld(t)
	for _, c := range []struct{ request, queue, body string }{
		{"\ufeff" + `{"key":"k","message":"a \"b\" \u00e9"}` + "\r\n", "plain", `a "b" é`},
		{`{"message": {"n": 9007199254740993, "s":"<\u00e9>"} ,"priority":"urgent"}`, "plain-urgent", `{"n": 9007199254740993, "s":"<\u00e9>"}`},
		{`{"message":"\ud83d\ude00 \\ud800"}`, "plain", `😀 \ud800`},
		{`{"message":[1e999,{"a":1},{"a":2}]}`, "plain", `[1e999,{"a":1},{"a":2}]`},
		{`{"consumer":"ordered","key":"k","message":"x"}`, "ordered.fifo", "x"},
	} {
		status, a := w.post(t, c.request)
		require.Equal(t, http.StatusOK, status, a.Error)
		got := w.receive(t, c.queue)
		require.Len(t, got, 1)
		assert.Equal(t, []string{a.ID, c.body}, []string{*got[0].MessageId, *got[0].Body})
	}
}

func TestADelayAndATimeToLiveAreCarried(t *testing.T) {
	w := newWorld(t)
	w.post(t, `{"message":"later","delay":"10m"}`)
	w.post(t, `{"message":"later","delay_level":14}`)
	w.post(t, `{"message":"now","ttl":"1d","attributes":{"a":"b"}}`)
	got := w.receive(t, "plain")
	require.Len(t, got, 1)
	assert.Equal(t, "now", *got[0].Body)
	assert.Contains(t, got[0].MessageAttributes, message.AttributeExpiresAt)
	assert.Contains(t, got[0].MessageAttributes, "a")
	held, ready := w.sqs.Contents("siding-test-plain")
	assert.Equal(t, 3, held)
	assert.False(t, ready)
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	w := newWorld(t)
	for request, want := range map[string]struct {
		status int
		says   string
	}{
		``:                                  {400, "JSON object"},
		`[]`:                                {400, "JSON object"},
		`{"message":"x"} {}`:                {400, "not valid JSON"},
		`{"message":"\ud800"}`:              {400, "not valid JSON"},
		"{\"message\":\"\xe9\"}":            {400, "not valid JSON"},
		`{"message":"x","message":"y"}`:     {400, "duplicate"},
		`{"message":{"a":[{"b":1,"b":2}]}}`: {400, "duplicate"},
		`{"message":"x","attributes":{"a":"1","\u0061":"2"}}`:                  {400, "duplicate"},
		`{"message":"\ud83d\\\ude00"}`:                                         {400, "not valid JSON"},
		`{"Message":"x"}`:                                                      {400, `unknown field "Message"`},
		`{"message":null}`:                                                     {400, "message is missing"},
		`{"key":"k"}`:                                                          {400, "message is missing"},
		`{"message":""}`:                                                       {400, "body is empty"},
		`{"message":"x","dealy":"5s"}`:                                         {400, `unknown field "dealy"`},
		`{"message":"x","delay":30}`:                                           {400, `"delay" has the wrong type`},
		`{"message":"x","delay":"30"}`:                                         {400, "delay: "},
		`{"message":"x","delay":"1h"}`:                                         {400, "long_delays"},
		`{"message":"x","ttl":"0s"}`:                                           {400, "ttl: "},
		`{"message":"x","priority":"p"}`:                                       {400, "no priority"},
		`{"message":"x","topic":"news"}`:                                       {400, "no subscriber"},
		`{"message":"x","topic":"plain"}`:                                      {400, "not a topic"},
		`{"message":"x","consumer":"ordered"}`:                                 {400, "needs a key"},
		`{"message":"x","consumer":"hidden"}`:                                  {404, "unknown consumer"},
		`{"message":"x","consumer":"plain","topic":"news"}`:                    {400, "not both"},
		`{"message":"` + strings.Repeat("x", publisher.MaxQueueBytes+1) + `"}`: {413, "SQS's limit"},
	} {
		status, a := w.post(t, request)
		assert.Equal(t, want.status, status, want.says)
		assert.Contains(t, a.Error, want.says)
	}
	assert.Empty(t, w.receive(t, "plain"))

	status, _ := w.request(t, http.MethodGet, Path, "")
	assert.Equal(t, http.StatusMethodNotAllowed, status)
	status, _ = w.request(t, http.MethodPost, "/", `{"message":"x"}`)
	assert.Equal(t, http.StatusNotFound, status)
}

func TestWhatTheSourceLacksGetsNoID(t *testing.T) {
	w := newWorld(t)
	for consumer, want := range map[string]int{"full": http.StatusTooManyRequests, "spills": http.StatusAccepted} {
		w.post(t, `{"message":"x","consumer":"`+consumer+`"}`)
		status, a := w.post(t, `{"message":"x","consumer":"`+consumer+`"}`)
		assert.Equal(t, want, status)
		assert.Empty(t, a.ID)
		assert.Equal(t, consumer == "spills", a.LetterID != "")
	}

	w.sqs.SetHook(func(fakesqs.Call) fakesqs.Fault { return fakesqs.Fault{Fail: true} })
	status, a := w.post(t, `{"message":"private words"}`)
	assert.Equal(t, http.StatusBadGateway, status)
	assert.Empty(t, a.ID)
	assert.Contains(t, w.log.String(), "SQS did not confirm it")
	assert.NotContains(t, w.log.String(), "private words")
}

func TestKafkaHasTheRecordBeforeTheAnswer(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "log"))
	require.NoError(t, err)
	defer cluster.Close()
	brokers := cluster.ListenAddrs()
	w := newWorld(t, brokers...)

	status, a := w.post(t, `{"consumer":"log","key":"a key","message":"","attributes":{"h":"v"}}`)
	require.Equal(t, http.StatusOK, status, w.log.String())
	first := a.ID
	status, _ = w.post(t, `{"consumer":"log","message":"x","delay":"3s"}`)
	assert.Equal(t, http.StatusBadRequest, status, "it is ordered")
	status, _ = w.post(t, `{"consumer":"log","message":"`+strings.Repeat("x", publisher.MaxBrokerBytes+1)+`"}`)
	assert.Equal(t, http.StatusRequestEntityTooLarge, status)
	_, a = w.post(t, `{"consumer":"log","message":"second"}`)
	assert.Contains(t, a.ID, "-log-0-1-")

	reader, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.ConsumeTopics("log"))
	require.NoError(t, err)
	defer reader.Close()
	records := reader.PollRecords(t.Context(), 1).Records()
	require.Len(t, records, 1)
	stored := kafkasource.Identity{Topic: "log", Timestamp: records[0].Timestamp.UnixMilli(), Key: records[0].Key, Value: records[0].Value}
	assert.Equal(t, kafkasource.ClusterOf("", brokers[0]).ID(stored), first)
	assert.Equal(t, "a key", string(records[0].Key))
	assert.Equal(t, []byte{}, records[0].Value, "an empty body is no tombstone")
	assert.Equal(t, []kgo.RecordHeader{{Key: "h", Value: []byte("v")}}, records[0].Headers)

	cluster.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	id, err := w.Publisher.Publish(ctx, "log", publisher.Message{Body: "x"})
	require.Error(t, err)
	assert.Empty(t, id)
}

func FuzzRequest(f *testing.F) {
	f.Add(`{"key":"k","message":{"a":[1]},"delay":"5s","ttl":"1d","attributes":{"a":"b"},"priority":"urgent"}`)
	f.Add(`{"message":"x","delay":"2027-01-01T00:00:00Z","delay_level":3}`)
	f.Fuzz(func(t *testing.T, body string) {
		r, err := parse(events.LambdaFunctionURLRequest{Body: body})
		if err != nil {
			return
		}
		if m, err := r.message(); err == nil && r.Message[0] != '"' {
			assert.Contains(t, body, m.Body, "JSON is sent as it was written")
		}
	})
}

func TestARepeatedDeduplicationIDIsDropped(t *testing.T) {
	w := newWorld(t)
	for range 2 {
		status, a := w.post(t, `{"consumer":"ordered","key":"k","message":"x","deduplication_id":"order-1"}`)
		require.Equal(t, http.StatusOK, status, a.Error)
	}
	queued, _ := w.sqs.Contents("siding-test-ordered.fifo")
	assert.Equal(t, 1, queued)

	status, a := w.post(t, `{"message":"x","deduplication_id":"order-1"}`)
	assert.Equal(t, http.StatusBadRequest, status)
	assert.Contains(t, a.Error, "only a FIFO queue or topic")
}
