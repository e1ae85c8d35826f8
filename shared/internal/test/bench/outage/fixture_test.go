package outage

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/test/rabbittest"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/publisher"
	"github.com/siding-dlq/siding/shared/publisher/kafka"
	"github.com/siding-dlq/siding/shared/publisher/rabbitmq"
)

const (
	// patience is how long a case waits for its messages after sending the last.
	patience = 150 * time.Second
	tick     = 100 * time.Millisecond
)

// sources has each consumer's settings, by its name.
var sources = map[string]string{
	"sqs":   "sqs: {}",
	"fifo":  "sqs: {fifo: true}",
	"kafka": "kafka: {topic: bench, brokers: ['localhost:9092'], auth: none, start: earliest}",
	"rabbitmq": "rabbitmq: {queue: bench, broker: 'arn:aws:mq:us-east-1:000000000000:broker:local:b-local', " +
		"secret: 'arn:aws:secretsmanager:us-east-1:000000000000:secret:rabbitmq-Local0'}",
}

var everySource = []string{"sqs", "fifo", "rabbitmq", "kafka"}

// job is a message's body, which tells the handler what to do.
type job struct {
	Consumer, Key string
	N             int
	Work          time.Duration
	// Fault is error, unreachable, HTTP 500, changing (from unreachable to error), flapping or crash.
	// It lasts until Until, or for Attempts, or else for ever.
	Fault    string
	Until    time.Time
	Attempts int
	// OnceStep and CrashesOnce come before the fault.
	OnceStep, CrashesOnce bool
}

// message is a job that was sent, and what has become of it.
type message struct {
	job
	sent, handled time.Time
	runs          int
}

// consumer is one consumer of a running stack.
type consumer struct {
	plan.Consumer
	b        *testing.B
	stack    *local.Stack
	operator *ops.Stage
	producer *publisher.Publisher

	mu       sync.Mutex
	messages []message

	// finished and lettered count the messages and letters that finish has returned.
	finished, lettered int
}

// runLog takes the functions' log lines, and gives each run to its consumer.
type runLog map[string]*consumer

func (l runLog) Write(line []byte) (int, error) {
	var run struct {
		Ran string
		N   int
		OK  bool
		At  time.Time
	}
	if json.Unmarshal(line, &run) == nil && l[run.Ran] != nil {
		c := l[run.Ran]
		c.mu.Lock()
		defer c.mu.Unlock()
		if m := &c.messages[run.N]; run.OK && m.handled.IsZero() {
			m.handled = run.At
		}
		c.messages[run.N].runs++
	}
	return len(line), nil
}

// sideBySide runs a case on several sources at once, as cases mostly wait. The settings
// are the defaults, but for the archiver, which is off so that letters stay in the DLQ.
func sideBySide(b *testing.B, names []string, run func(*consumer)) {
	if testing.Short() {
		names = names[len(names)-1:]
	}
	stage := "consumers:\n"
	for _, name := range names {
		stage += fmt.Sprintf("  %s: {handler: ./shared/internal/test/bench/outage/testdata/handler, archive: false, %s}\n", name, sources[name])
	}
	p, err := plan.Parse("bench", "bench.yaml", []byte(stage))
	require.NoError(b, err)
	for b.Loop() {
		consumers := runLog{}
		for _, c := range p.Consumers {
			consumers[c.Name] = &consumer{Consumer: c, b: b}
		}
		options := local.Options{Plan: p, Dir: testtool.Root(b), Logs: consumers, DiscardCalls: true}
		if slices.Contains(names, "rabbitmq") {
			options.RabbitMQ = rabbittest.Start(b).URL
		}
		stack, err := local.Start(b.Context(), options)
		require.NoError(b, err)
		operator, err := ops.Open(b.Context(), ops.Target{Stage: "bench", Endpoint: stack.Endpoint()})
		require.NoError(b, err)
		producer := publisher.New(stack.Config(), operator.Targets, kafka.Driver, rabbitmq.Driver)
		var cases sync.WaitGroup
		for _, c := range consumers {
			c.stack, c.operator, c.producer = stack, operator, producer
			cases.Go(func() {
				c.send(50, func(i int) job { return job{Key: key(i, 50)} }) // so that no case has the first cold starts
				c.finish()
				run(c)
			})
		}
		cases.Wait()
		producer.Close()
		require.NoError(b, stack.Close())
	}
	b.ReportMetric(0, "ns/op")
	if text, err := os.ReadFile("/proc/loadavg"); err == nil {
		load, _ := strconv.ParseFloat(strings.Fields(string(text))[0], 64)
		b.ReportMetric(load, "load")
	}
}

func key(i, keys int) string { return fmt.Sprint("key-", i%keys) }

// send sends n messages at once.
func (c *consumer) send(n int, jobOf func(i int) job) {
	outgoing := make([]publisher.Message, n)
	c.mu.Lock()
	for i := range n {
		j := jobOf(i)
		j.Consumer, j.N = c.Name, len(c.messages)
		c.messages = append(c.messages, message{job: j, sent: time.Now()})
		body, err := json.Marshal(j)
		assert.NoError(c.b, err)
		if outgoing[i].Body = string(body); c.isOrdered() {
			outgoing[i].Key = j.Key
		}
	}
	c.mu.Unlock()
	_, err := c.producer.PublishBatch(c.b.Context(), c.Name, outgoing)
	assert.NoError(c.b, err)
}

func (c *consumer) setPaused(paused bool) {
	_, err := c.operator.SetPaused(c.b.Context(), c.Name, paused, "")
	assert.NoError(c.b, err)
}

// flow sends n messages evenly over a period.
func (c *consumer) flow(n int, period time.Duration, jobOf func(i int) job) {
	for start, sent := time.Now(), 0; sent < n; {
		time.Sleep(tick)
		due := min(n, int(time.Duration(n)*time.Since(start)/period))
		c.send(due-sent, func(i int) job { return jobOf(sent + i) })
		sent = due
	}
}

// finish waits until every message is handled or a letter, and returns those sent since it was last called.
func (c *consumer) finish() (messages results) {
	assert.Eventually(c.b, func() bool {
		c.mu.Lock()
		messages = append(messages[:0], c.messages[c.finished:]...)
		c.mu.Unlock()
		return len(messages.where(message.isHandled))+c.letters()-c.lettered >= len(messages)
	}, patience, tick, "%s has messages that are neither handled nor letters", c.Name)
	c.finished, c.lettered = c.finished+len(messages), c.letters()
	return messages
}

func (c *consumer) letters() int {
	const depth = types.QueueAttributeNameApproximateNumberOfMessages
	out, err := c.stack.SQS().Client().GetQueueAttributes(c.b.Context(),
		&sqs.GetQueueAttributesInput{QueueUrl: new(c.url(c.DLQ)), AttributeNames: []types.QueueAttributeName{depth}})
	if !assert.NoError(c.b, err) {
		return 0
	}
	n, err := strconv.Atoi(out.Attributes[string(depth)])
	assert.NoError(c.b, err)
	return n
}

func (c *consumer) url(q plan.Queue) string {
	return c.stack.Endpoint() + "/" + local.Account + "/" + q.Name
}

// invocations counts the function's invocations so far, from its source and its retry queue.
func (c *consumer) invocations() (n int) {
	for _, e := range c.stack.Environments(c.Function.Name) {
		n += e.Invocations
	}
	return n
}

var reporting sync.Mutex

func (c *consumer) report(name string, value float64) {
	reporting.Lock()
	defer reporting.Unlock()
	c.b.ReportMetric(value, c.Name+"-"+name)
}

// atMost reports a figure, and fails the benchmark if it misses its target.
func (c *consumer) atMost(target float64, name string, value float64) {
	c.report(name, value)
	if value > target && !testing.Short() {
		c.b.Errorf("%s-%s is %.2f, over the target of %.2f", c.Name, name, value, target)
	}
}

// sized is a tenth of n under -short, which only shows that a benchmark runs.
func sized[T ~int | ~int64](n T) T {
	if testing.Short() {
		return n / 10
	}
	return n
}
