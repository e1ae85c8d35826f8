package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/plan"
)

const adoptingStage = `
consumers:
  plain:
    sqs: {arn: "Q:plain-dlq", dead_letters: true, replay_to: "Q:plain"}
  ordered:
    sqs: {arn: "Q:ordered-dlq.fifo", dead_letters: true, replay_to: "Q:ordered.fifo"}
  framework:
    sqs: {arn: "Q:framework_error", dead_letters: true, replay_to: "Q:framework"}
  twins:
    sqs: {arn: "Q:twins_error", dead_letters: true, replay_to: "Q:twins"}
  shared:
    sqs: {arn: "Q:shared-dlq", dead_letters: true, replay_to: "Q:shared"}
  wrapped:
    sqs: {arn: "Q:wrapped-dlq", dead_letters: true, replay_to: "Q:wrapped"}
  events:
    sqs: {arn: "Q:events-dlq", dead_letters: true, error_attribute: why}
`

// adopting is a local stack of adopted DLQs.
type adopting struct {
	*local.Stack
	sqs *sqs.Client
}

func startAdopting(t testing.TB, file string, latency time.Duration) adopting {
	t.Helper()
	p, err := plan.Parse("adopting", "adopting.yaml", []byte(strings.ReplaceAll(file, "Q:", "arn:aws:sqs:eu-west-1:111122223333:")))
	require.NoError(t, err)
	stack, err := local.Start(t.Context(), local.Options{Plan: p, Latency: latency})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, stack.Close()) })
	return adopting{stack, sqs.NewFromConfig(stack.Config())}
}

func (a adopting) url(queue string) *string {
	return new(a.Endpoint() + "/" + local.Account + "/" + queue)
}

func (a adopting) siding(t *testing.T, args ...string) result {
	t.Helper()
	return siding(t, "", append(args, "--stage", "adopting", "--endpoint", a.Endpoint())...)
}

// letters waits until a consumer has n letters with a status, and returns them.
func (a adopting) letters(t *testing.T, consumer, status string, n int) (found []adoptedLetter) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		found = jsonLines[adoptedLetter](t, a.siding(t, "ls", "--consumer", consumer, "--status", status, "--json").done(t))
		if len(found) == n || time.Now().After(deadline) {
			require.Len(t, found, n)
			return found
		}
	}
}

type adoptedLetter struct {
	ID, Error string
	Replay    int
}

func textAttribute(value string) types.MessageAttributeValue {
	return types.MessageAttributeValue{DataType: new("String"), StringValue: &value}
}

// sdkConsumer is a team's own consumer, written with the plain SDK. It fails every message until it is fixed.
type sdkConsumer struct {
	mu      sync.Mutex
	fixed   bool
	handled []types.Message
}

// consume runs the consumer. With an errorQueue it moves failures there itself, as MassTransit does.
func (a adopting) consume(t *testing.T, queue, errorQueue string) *sdkConsumer {
	c := &sdkConsumer{}
	handle := func(ctx context.Context, m types.Message) (err error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		switch {
		case c.fixed:
			c.handled = append(c.handled, m)
		case errorQueue == "":
			_, err = a.sqs.ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{QueueUrl: a.url(queue), ReceiptHandle: m.ReceiptHandle})
			return err
		default:
			attributes := maps.Clone(m.MessageAttributes)
			attributes["MT-Fault-Message"] = textAttribute("no such account")
			if _, err = a.sqs.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: a.url(errorQueue), MessageBody: m.Body, MessageAttributes: attributes}); err != nil {
				return err
			}
		}
		_, err = a.sqs.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: a.url(queue), ReceiptHandle: m.ReceiptHandle})
		return err
	}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for ctx := t.Context(); ctx.Err() == nil; {
			out, err := a.sqs.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
				QueueUrl: a.url(queue), WaitTimeSeconds: 1, VisibilityTimeout: 60,
				MessageAttributeNames: []string{"All"}, MessageSystemAttributeNames: []types.MessageSystemAttributeName{"All"},
			})
			if err == nil && len(out.Messages) > 0 {
				err = handle(ctx, out.Messages[0])
			}
			if ctx.Err() == nil {
				assert.NoError(t, err)
			}
		}
	})
	return c
}

func (c *sdkConsumer) fix() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fixed = true
}

func (c *sdkConsumer) all() []types.Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.handled)
}

// bodies waits until the consumer has handled n messages, and returns them.
func (c *sdkConsumer) bodies(t *testing.T, n int) (bodies []string) {
	t.Helper()
	require.Eventually(t, func() bool { return len(c.all()) >= n }, time.Minute, 50*time.Millisecond)
	for _, m := range c.all() {
		bodies = append(bodies, *m.Body)
	}
	return bodies
}

var wrappedPayloads = []string{`{"order": 1}`, "remind"}

// sendWrappers sends AWS's records of the wrappedPayloads, and of one that was truncated.
func sendWrappers(t *testing.T, client *sqs.Client, dlq string) {
	t.Helper()
	scheduled := func(truncated string) map[string]types.MessageAttributeValue {
		return map[string]types.MessageAttributeValue{
			"SCHEDULE_ARN": textAttribute("arn"), "ERROR_CODE": textAttribute("AccessDenied"), "IS_PAYLOAD_TRUNCATED": textAttribute(truncated),
		}
	}
	for body, attributes := range map[string]map[string]types.MessageAttributeValue{
		`{"requestContext":{"functionArn":"f","condition":"RetriesExhausted"},"requestPayload":{"order": 1}}`: nil,
		`{"QueueUrl":"u","MessageBody":"remind"}`:                                                             scheduled("false"),
		`{"QueueUrl":"u","MessageBody":"rem`:                                                                  scheduled("true"),
	} {
		_, err := client.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: &dlq, MessageBody: &body, MessageAttributes: attributes})
		require.NoError(t, err)
	}
}

func TestAdoptedDLQs(t *testing.T) {
	t.Parallel()
	a := startAdopting(t, adoptingStage, 0)
	for _, c := range []struct{ name, queue, errorQueue, cause string }{
		{"plain", "plain", "", "a redrive policy moved it from plain"},
		{"ordered", "ordered.fifo", "", "a redrive policy moved it"},
		{"framework", "framework", "framework_error", "no such account"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			a.failReplayAndFix(t, c.name, c.queue, c.errorQueue, c.cause)
		})
	}

	t.Run("another queue's message is not replayed", func(t *testing.T) {
		t.Parallel()
		_, err := a.sqs.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: new("other"), Attributes: map[string]string{
			"RedrivePolicy": `{"deadLetterTargetArn":"arn:aws:sqs:us-east-1:` + local.Account + `:shared-dlq","maxReceiveCount":1}`,
		}})
		require.NoError(t, err)
		a.consume(t, "other", "")
		_, err = a.sqs.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: a.url("other"), MessageBody: new("theirs")})
		require.NoError(t, err)
		a.letters(t, "shared", "open", 1)
		refused := a.siding(t, "replay", "--consumer", "shared", "--yes")
		assert.Equal(t, exitFailed, refused.status)
		assert.Contains(t, refused.stderr, "it came from other")
		a.letters(t, "shared", "open", 1)
	})

	t.Run("two messages with one framework id are both listed", func(t *testing.T) {
		t.Parallel()
		fail := func(text string) {
			_, err := a.sqs.SendMessage(t.Context(), &sqs.SendMessageInput{
				QueueUrl: a.url("twins_error"), MessageBody: new(`{"messageId":"same"}`),
				MessageAttributes: map[string]types.MessageAttributeValue{"MT-Fault-Message": textAttribute(text)},
			})
			require.NoError(t, err)
		}
		a.consume(t, "twins", "").fix()
		fail("first")
		a.letters(t, "twins", "open", 1)
		a.siding(t, "replay", "--consumer", "twins", "--yes", "--watch", "1s").done(t)
		fail("billing")
		fail("shipping")
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			listed := a.siding(t, "ls", "--consumer", "twins", "--status", "open", "--json").stdout
			assert.Contains(c, listed, "billing")
			assert.Contains(c, listed, "shipping")
		}, time.Minute, 200*time.Millisecond)
	})

	t.Run("a wrapper's payload is replayed", func(t *testing.T) {
		t.Parallel()
		consumer := a.consume(t, "wrapped", "")
		consumer.fix()
		sendWrappers(t, a.sqs, *a.url("wrapped-dlq"))
		a.letters(t, "wrapped", "open", 3)
		sent := a.siding(t, "replay", "--consumer", "wrapped", "--yes", "--watch", "1s")
		sent.done(t)
		assert.Contains(t, sent.stderr, "Left out: 1 with nothing to send, as the payload was truncated by Scheduler.")
		assert.ElementsMatch(t, wrappedPayloads, consumer.bodies(t, 2))

		a.siding(t, "restore", "--consumer", "wrapped", "--status", "sent", "--yes").done(t)
		schedule := jsonLines[adoptedLetter](t, a.siding(t, "ls", "--consumer", "wrapped", "--contains", "remind", "--json").done(t))[0]
		const bare = `{"Message":"hello","to":"ann"}`
		siding(t, bare, "replay", schedule.ID, "--body", "-", "--yes", "--watch", "1s", "--stage", "adopting", "--endpoint", a.Endpoint()).done(t)
		assert.Equal(t, bare, consumer.bodies(t, 3)[2])
	})

	t.Run("archive only", func(t *testing.T) {
		t.Parallel()
		_, err := a.sqs.SendMessage(t.Context(), &sqs.SendMessageInput{
			QueueUrl: a.url("events-dlq"), MessageBody: new("{}"), MessageAttributes: map[string]types.MessageAttributeValue{"why": textAttribute("out of stock")},
		})
		require.NoError(t, err)
		assert.Equal(t, "out of stock", a.letters(t, "events", "open", 1)[0].Error)
		preview := a.siding(t, "replay", "--consumer", "events", "--dry-run")
		assert.Contains(t, preview.stdout+preview.stderr, "has no sqs.replay_to")
		a.siding(t, "pause", "events").refused(t, exitFailed, "is an adopted DLQ")
		for _, s := range jsonLines[ops.ConsumerStatus](t, a.siding(t, "status", "--json").done(t)) {
			assert.Equal(t, ops.HealthRunning, s.Health, s.Consumer)
		}
	})
}

func (a adopting) failReplayAndFix(t *testing.T, name, queue, errorQueue, cause string) {
	const messages, groups = 30, 10
	consumer, fifo := a.consume(t, queue, errorQueue), strings.HasSuffix(queue, ".fifo")
	attributes := map[string]types.MessageAttributeValue{
		"tenant": textAttribute("north"), "raw": {DataType: new("Binary"), BinaryValue: []byte{0, 255}}, "n": {DataType: new("Number.int"), StringValue: new("7")},
	}
	var bodies, ids []string
	for i := range messages {
		bodies = append(bodies, fmt.Sprintf(`{"messageId":"m-%02d","order":%d}`, i, i))
		in := &sqs.SendMessageInput{QueueUrl: a.url(queue), MessageBody: &bodies[i], MessageAttributes: attributes}
		if fifo {
			in.MessageGroupId = new(fmt.Sprint("g", i%groups))
		}
		_, err := a.sqs.SendMessage(t.Context(), in)
		require.NoError(t, err)
	}
	for _, l := range a.letters(t, name, "open", messages) {
		ids = append(ids, l.ID)
	}
	grouped := a.siding(t, "groups", "--consumer", name, "--json").done(t)
	assert.Equal(t, 1, strings.Count(grouped, "\n"), grouped)
	assert.Contains(t, grouped, cause)
	assert.Len(t, jsonLines[adoptedLetter](t, a.siding(t, "ls", "--consumer", name, "--contains", "m-17", "--json").done(t)), 1)

	stopped := a.siding(t, "replay", "--consumer", name, "--yes", "--json")
	require.Equal(t, exitFailed, stopped.status, stopped.stderr)
	trial := jsonLines[replay.Progress](t, stopped.stdout)[0]
	assert.Equal(t, []int{10, 10, 0, 20}, []int{trial.Sent, trial.FailedAgain, trial.Succeeded, trial.Unsent}, stopped.stderr)
	require.Eventually(t, func() bool {
		return strings.Count(a.siding(t, "ls", "--consumer", name, "--json").stdout, `"replay":1`) == trial.Sent
	}, 2*time.Minute, 200*time.Millisecond, "each that came back is its letter's next failure")
	for _, l := range a.letters(t, name, "open", messages) {
		assert.Contains(t, ids, l.ID)
	}

	consumer.fix()
	sent := a.siding(t, "replay", "--consumer", name, "--yes", "--wait", "--watch", "1s")
	assert.Equal(t, "sent 30, failed again 0, not come back 30\n", sent.done(t))
	a.letters(t, name, "sent", messages)
	a.letters(t, name, "resolved", 0)
	a.siding(t, "replay", "--consumer", name, "--yes") // it finds nothing to send

	require.Eventually(t, func() bool { return len(consumer.all()) >= messages }, time.Minute, 50*time.Millisecond)
	var handled []string
	last := map[string]int{}
	for _, m := range consumer.all() {
		handled = append(handled, *m.Body)
		for key, want := range attributes {
			assert.Equal(t, want, m.MessageAttributes[key])
		}
		if i, group := slices.Index(bodies, *m.Body), m.Attributes["MessageGroupId"]; fifo {
			assert.Equal(t, fmt.Sprint("g", i%groups), group)
			assert.GreaterOrEqual(t, i, last[group], "a group keeps its order")
			last[group] = i
		}
	}
	assert.ElementsMatch(t, bodies, handled)
}

// BenchmarkStatusOf50AdoptedDLQs runs `siding status` with 20 ms on every call, and a letter in each DLQ.
func BenchmarkStatusOf50AdoptedDLQs(b *testing.B) {
	const dlqs = 50
	file := "consumers:\n"
	for i := range dlqs {
		file += fmt.Sprintf("  c%d: {sqs: {arn: \"Q:dlq%[1]d\", dead_letters: true, replay_to: \"Q:queue%[1]d\"}}\n", i)
	}
	a := startAdopting(b, file, 20*time.Millisecond)
	for i := range dlqs {
		_, err := a.sqs.SendMessage(b.Context(), &sqs.SendMessageInput{QueueUrl: a.url(fmt.Sprint("dlq", i)), MessageBody: new("{}")})
		require.NoError(b, err)
	}
	status := func() string {
		var out strings.Builder
		require.Equal(b, exitDone, run(b.Context(), []string{"status", "--json", "--stage", "adopting", "--endpoint", a.Endpoint()}, nil, &out, &out), out.String())
		return out.String()
	}
	for strings.Count(status(), `"dlq":0,"open_letters":1`) < dlqs {
		time.Sleep(time.Second)
	}
	for b.Loop() {
		status()
	}
}
