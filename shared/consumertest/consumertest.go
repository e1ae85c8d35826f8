// Package consumertest runs a handler through Siding's real engine in a unit
// test, with no AWS and no waiting: backoffs and outages pass on a simulated
// clock. Only the handler's own timeout is real time.
//
//	got := consumertest.New(t, handle).Run(consumertest.Message{Body: `{"order_id":"o1"}`})
//	if !got[0].Handled { … }
package consumertest

import (
	"os"
	"sync"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/source/registry"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// Message is a message to send.
type Message struct {
	// ID, if set, is the ID that the handler sees. To test a duplicate delivery, send two messages with the same ID, in the
	// same Run or in different Runs. Each message gets a separate result.
	ID   string
	Body string
	// Change takes the place of Body and Key for a consumer of a DynamoDB stream.
	Change *Change
	// Tombstone sends a Kafka record with a null value.
	Tombstone bool
	// Key is the ordering key. A FIFO queue needs one.
	Key        string
	Attributes message.Attributes
	// TraceHeader is the producer's X-Ray header. Only SQS carries one.
	TraceHeader string
}

// Result is what became of a message.
type Result struct {
	ID string
	// Exactly one of these five is set.
	Handled   bool
	Skipped   bool
	Discarded bool
	// Parked means that the message is waiting, under strict_order, behind a dead letter with the same key.
	Parked bool
	Letter *letter.Letter
	// Runs has the time of each call of the handler, measured from the send, replay or discard.
	Runs []time.Duration
	// Held is set if Siding took a failed run for an outage, and made the message wait without spending an attempt. One failing
	// message is enough for this if its error points at a dependency. Other errors need ten failing messages.
	Held bool
}

// Consumer is a handler with its own in-memory queues. It logs to the test's output.
type Consumer struct {
	t     testing.TB
	stack *memstack.Consumer
	// environment holds the environment variables that the stage file sets for the consumer.
	environment map[string]string

	// letters has each message's latest letter. Like the maps below, it is keyed by the ID that the source assigned.
	letters map[string]letter.Letter

	mu sync.Mutex
	// chosenIDs holds the Message.ID that the test set for each message.
	chosenIDs map[string]string
	// seen records what happened to each message. It is cleared at the start of each Run, Replay or Discard.
	seen map[string]seen
}

// New returns a consumer that runs h. It has Siding's default settings, unless you pass [FromStage] or [WithSettings]. New also
// accepts the options of [consumer.Start].
func New[T any](t testing.TB, h consumer.Handler[T], options ...Option) *Consumer {
	t.Helper()
	c, o := start(t, options, func(c *Consumer, o adapt.Options) memstack.HandlerFor { return watch(c, h, o) })
	c.must(c.stack.Settings.Handling.Rate.CheckHandler(false))
	c.stack.Options = o
	return c
}

// NewBatch is [New] for a batch handler. The messages of one Run arrive together, in calls of up to batch_size.
func NewBatch[T any](t testing.TB, h consumer.BatchHandler[T], options ...Option) *Consumer {
	t.Helper()
	c, o := start(t, options, func(*Consumer, adapt.Options) memstack.HandlerFor { return nil })
	c.must(c.stack.Settings.Handling.Rate.CheckHandler(true))
	var err error
	o.BatchHandler, err = watchBatch(c, h, o)
	c.must(err)
	c.stack.Options = o
	return c
}

func start(t testing.TB, options []Option, watched func(*Consumer, adapt.Options) memstack.HandlerFor) (*Consumer, adapt.Options) {
	t.Helper()
	c := &Consumer{t: t, letters: map[string]letter.Letter{}, chosenIDs: map[string]string{}}
	var o adapt.Options
	consumer.Options(options...)(&o)
	p, planned, err := planOf(o)
	c.must(err)
	c.environment = planned.Function.TestEnvironment()
	c.stack, err = memstack.New(p, planned, watched(c, o), t.Output())
	c.must(err)
	return c, o
}

// Now is the simulated time. A fake dependency can use it to end an outage.
func (c *Consumer) Now() time.Time { return c.stack.Now() }

// Run sends the messages, runs the consumer until no message is pending, and returns their results. It fails the test if a
// message from a source other than SQS is too big for Lambda to deliver.
//
// During the run, the stage file's environment variables are set. A variable that is already set keeps its value.
func (c *Consumer) Run(messages ...Message) []Result {
	c.t.Helper()
	ids := make([]string, len(messages))
	for i, m := range messages {
		var err error
		if m.Change != nil {
			m.Body, err = c.bodyOf(*m.Change)
			c.must(err)
		}
		ids[i], err = c.stack.Publish(message.Message{Body: m.Body, Tombstone: m.Tombstone, Key: m.Key, Attributes: m.Attributes, TraceHeader: m.TraceHeader})
		c.must(err)
		c.mu.Lock()
		c.chosenIDs[ids[i]] = m.ID
		c.mu.Unlock()
	}
	return c.results(ids, nil)
}

// RunEvent is Run for the messages in a Lambda event file. They keep their ids
// and origins, start at attempt 1 and run one at a time.
func (c *Consumer) RunEvent(path string) []Result {
	c.t.Helper()
	saved, err := os.ReadFile(path)
	c.must(err)
	payload, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	c.must(err)
	messages, err := registry.Messages(payload)
	if err != nil {
		c.t.Fatalf("consumertest: %s: %v", path, err)
	}
	ids := make([]string, len(messages))
	for i, m := range messages {
		ids[i] = m.ID
		envelope := handoff.Envelope{Born: c.Now(), Message: m}
		c.must(c.stack.Sender().SendEnvelopes(c.t.Context(), []handoff.Envelope{envelope}, c.Now())[0])
	}
	return c.results(ids, nil)
}

func (c *Consumer) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("consumertest: %v", err)
	}
}
