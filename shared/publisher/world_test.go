package publisher

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"

	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/plan"
)

const (
	fifo        = "sqs: {fifo: true}"
	queuePrefix = "http://sqs.invalid/" + fakesqs.Account + "/"
	namePrefix  = "siding-test-"
	bucketName  = "archive"
)

// world is a stage of one consumer, c, whose queues nothing reads. Its SQS
// fails each entry whose body is "refused", and each call that holds "outage".
type world struct {
	*Publisher
	server *fakesqs.Server
	// another returns a second publisher.
	another func() *Publisher
	// bucket is nil while S3 is down.
	bucket bucket

	mu     sync.Mutex
	clock  time.Time
	calls  [][]fakesqs.Entry
	reads  int
	blind  bool
	traces []string
}

func newWorld(t *testing.T, settings string) *world {
	t.Helper()
	p, err := plan.Parse("test", "test.yaml", []byte("consumers: {c: {handler: ./c, "+settings+"}}"))
	require.NoError(t, err)
	w := &world{clock: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)}
	w.server = fakesqs.New(fakesqs.Options{Now: w.time})
	for _, q := range p.QueuesOf(p.Consumers[0]) {
		in := &sqs.CreateQueueInput{QueueName: &q.Name}
		if q.FIFO {
			in.Attributes = map[string]string{"FifoQueue": "true"}
		}
		_, err := w.server.Client().CreateQueue(t.Context(), in)
		require.NoError(t, err)
	}
	w.server.SetHook(w.hook)
	targets := p.Targets([]string{"c"}, plan.Locations{Queue: func(q plan.Queue) (string, string) { return fakesqs.ARN(q.Name), queuePrefix + q.Name }})
	targets.Bucket = bucketName
	w.another = func() *Publisher {
		p := New(configOf(w), targets)
		p.now = w.time
		return p
	}
	w.Publisher = w.another()
	return w
}

func configOf(client aws.HTTPClient) aws.Config {
	return aws.Config{
		Region: fakesqs.Region, BaseEndpoint: new("http://sqs.invalid"), Credentials: aws.AnonymousCredentials{},
		Retryer: func() aws.Retryer { return aws.NopRetryer{} }, HTTPClient: client,
	}
}

func (w *world) Do(r *http.Request) (*http.Response, error) {
	if key, isObject := strings.CutPrefix(r.URL.Path, "/"+bucketName+"/"); isObject {
		data, _ := io.ReadAll(r.Body)
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, w.bucket.Put(r.Context(), key, data)
	}
	w.mu.Lock()
	w.traces = append(w.traces, r.Header.Get(traceHeader))
	w.mu.Unlock()
	return w.server.Client().Options().HTTPClient.Do(r)
}

type bucket map[string][]byte

func (bucket) Create(context.Context, string, []byte) error { return errors.ErrUnsupported }
func (bucket) Delete(context.Context, string) error         { return errors.ErrUnsupported }

func (b bucket) Put(_ context.Context, key string, data []byte) error {
	if b == nil {
		return errors.New("S3 is down")
	}
	b[key] = data
	return nil
}

func (b bucket) Get(_ context.Context, key string) ([]byte, error) { return b[key], nil }

func (w *world) hook(call fakesqs.Call) (fault fakesqs.Fault) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch call.Action {
	case "GetQueueAttributes":
		w.reads++
		fault.Fail = w.blind
	case "SendMessageBatch":
		w.calls = append(w.calls, call.Entries)
	}
	for _, e := range call.Entries {
		fault.Fail = fault.Fail || e.Body == "outage"
		if e.Body == "refused" {
			fault.FailEntries = append(fault.FailEntries, e.ID)
		}
	}
	return fault
}

func (w *world) time() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.clock
}

func (w *world) advance(d time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.clock = w.clock.Add(d)
}

func (w *world) send(t *testing.T, messages ...Message) []Result {
	t.Helper()
	results, err := w.PublishBatch(t.Context(), "c", messages)
	require.NoError(t, err)
	require.Len(t, results, len(messages))
	return results
}

func (w *world) count(queue string) int {
	n, _ := w.server.Contents(namePrefix + queue)
	return n
}

func (w *world) receive(t *testing.T, queue string) []types.Message {
	t.Helper()
	out, err := w.server.Client().ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{
		QueueUrl: new(queuePrefix + namePrefix + queue), MaxNumberOfMessages: 10, MessageAttributeNames: []string{"All"},
	})
	require.NoError(t, err)
	return out.Messages
}

// offered returns the bodies of a key that SQS was asked to take, in order.
func (w *world) offered(key string) (bodies []string) {
	for _, e := range slices.Concat(w.calls...) {
		if e.GroupID == key {
			bodies = append(bodies, e.Body)
		}
	}
	return bodies
}
