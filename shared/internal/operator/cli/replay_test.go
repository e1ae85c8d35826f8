package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumertest"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

var incidentSize = flag.Int("letters", 200, "how many letters TestOnCall replays on each source")

func TestOnCall(t *testing.T) {
	t.Parallel()
	const (
		soon  = "archive: {interval: 1s}"
		topic = "kafka: {topic: orders, brokers: ['localhost:9092'], auth: none, start: earliest, partitions: 3}"
	)
	shops := openShops(t, map[string]string{
		"plain": soon, "fifo": "sqs: {fifo: true}", "kafka": topic, "twin": topic,
		"killed": soon, "pair": soon, "odd": soon, "damaged": soon, "paused": soon + ", priorities: {urgent: 2, normal: 2}",
		"rabbit": soon + `, rabbitmq: {queue: drill, broker: "arn:aws:mq:us-east-1:000000000000:broker:local:b-local",
			secret: "arn:aws:secretsmanager:us-east-1:000000000000:secret:rabbitmq-Local0"}`,
	})
	// Not t.Parallel, which would let only as many wait as there are cores.
	var scenarios sync.WaitGroup
	for name, scenario := range map[string]func(*testing.T, shop){
		"plain": anIncident, "fifo": anIncident, "kafka": anIncidentInOneOfTwoGroups, "killed": aReplayIsKilled,
		"pair": twoOperators, "paused": aPause, "rabbit": aRabbitMQLetter,
	} {
		scenarios.Go(func() { t.Run(name, func(t *testing.T) { scenario(t, shops.as(t, name)) }) })
	}
	scenarios.Wait()
	// Alone, as its 1 MB letter must be sent within a lease, which is slow under the race detector.
	t.Run("odd", func(t *testing.T) { unusualLetters(t, shops.as(t, "odd")) })
	// Last, as it makes every search of the whole stage fail.
	t.Run("damaged", func(t *testing.T) { aDamagedObject(t, shops.as(t, "damaged")) })
}

func anIncident(t *testing.T, s shop) {
	n := *incidentSize
	letters := s.fail(n)
	counts := map[string]int{}
	for _, g := range jsonLines[ops.Group](t, s.letters("groups", "--json").done(t)) {
		counts[g.Cause] = g.Count
	}
	assert.Equal(t, map[string]int{"card * was declined": (n + 2) / 3, "item * is out of stock": (n + 1) / 3, "order * has no address": n / 3}, counts)

	preview := s.letters("replay", "--dry-run").done(t)
	assert.Contains(t, preview, fmt.Sprint(n, " letters to replay"))
	assert.Equal(t, s.name != "plain", strings.Contains(preview, "may already have run"))
	s.letters("replay").refused(t, exitUsage, "add --yes")

	trial := s.replay(exitFailed)
	assert.LessOrEqual(t, trial.Sent, 20)
	assert.Equal(t, trial.Sent, trial.FailedAgain)
	s.await("the trial's letters are archived", func() bool { return s.show(trial.Failures[0].Example).Replay == 1 })
	assert.Len(t, s.list("--status", "open"), n)

	s.fix()
	assert.Equal(t, replay.Progress{Phase: replay.Done, Selected: n, Sent: n, Succeeded: n}, s.replay(exitDone))
	assert.Len(t, s.list("--status", "resolved"), n)
	assert.Equal(t, replay.Progress{Phase: replay.Done}, s.replay(exitDone))

	runs, next := s.handled(), map[string]int{}
	require.Len(t, runs, n)
	assert.Len(t, distinct(runs), n)
	for _, run := range runs {
		require.True(t, run.Replay && run.Attempt == 1, "%+v", run)
		if s.name != "plain" {
			require.Equal(t, next[run.Message.Key], run.N/10, "the order of %s", run.Message.Key)
			next[run.Message.Key]++
		}
	}
	assert.Regexp(t, `replay \d, handled +arn:aws:`, s.letters("show", letters[0].ID).done(t))
	exportRunsAgain(t, s, letters[0].ID)
}

func distinct(runs []handled) map[string]bool {
	ids := map[string]bool{}
	for _, run := range runs {
		ids[run.Message.ID] = true
	}
	return ids
}

// exportRunsAgain needs a consumer that has been fixed.
func exportRunsAgain(t *testing.T, s shop, id string) {
	m := s.show(id).Message
	want := message.Message{ID: m.ID, Body: m.Body, Key: m.Key, Attributes: m.Attributes}
	file := filepath.Join(t.TempDir(), "event.json")
	require.NoError(t, os.WriteFile(file, []byte(s.letters("export", id).done(t)), 0o600))

	before := len(s.handled())
	s.run("", "invoke", s.name, file).done(t)
	s.await("the event runs", func() bool { return len(s.handled()) > before })
	assert.Equal(t, want, s.handled()[before].Message)

	results := consumertest.New(t, func(_ context.Context, m consumer.Message[map[string]any]) error {
		assert.Equal(t, want, message.Message{ID: m.ID, Body: m.Raw, Key: m.Key, Attributes: m.Attributes})
		return nil
	}).RunEvent(file)
	assert.True(t, results[0].Handled)
}

func anIncidentInOneOfTwoGroups(t *testing.T, s shop) {
	twin := s.as(t, "twin")
	twin.fix()
	anIncident(t, s)
	twin.await("the healthy group has read the topic", func() bool { return len(twin.handled()) >= *incidentSize })
	assert.Len(t, twin.handled(), *incidentSize)
	assert.Empty(t, twin.list())
}

// The kill comes at the worst moment: some letters are claimed and not yet sent.
func aReplayIsKilled(t *testing.T, s shop) {
	const n = 60
	s.fail(n)
	s.fix()
	var sends atomic.Int32
	halfway, dead := make(chan struct{}), make(chan struct{})
	s.stack.SetHook(func(call local.Call) error {
		if call.Action != "sqs:SendMessage" || !strings.HasSuffix(call.Resource, settings.RetryQueueName(ops.LocalStage, s.name, false)) || sends.Add(1) != 4 {
			return nil
		}
		close(halfway)
		<-dead
		return errors.New("it was killed first")
	})
	process := s.replayProcess()
	require.NoError(t, process.Start())
	go func() {
		defer close(dead)
		assert.ErrorContains(t, process.Wait(), "killed")
	}()
	select {
	case <-halfway:
		assert.NoError(t, process.Process.Kill())
	case <-dead:
	}
	<-dead
	assert.NotEmpty(t, s.list("--status", "replaying"))
	assert.Less(t, len(s.handled()), n)

	s.replay(exitDone)
	assert.Len(t, s.list("--status", "resolved"), n)
	assert.Len(t, distinct(s.handled()), n)
}

func twoOperators(t *testing.T, s shop) {
	const n = 100
	s.fail(n)
	s.fix()
	var operators sync.WaitGroup
	var outputs [2][]byte
	var errs [2]error
	for i := range outputs {
		operators.Go(func() { outputs[i], errs[i] = s.replayProcess().Output() })
	}
	operators.Wait()
	require.NoError(t, errors.Join(errs[:]...))
	finals := jsonLines[replay.Progress](t, string(outputs[0])+string(outputs[1]))
	assert.Equal(t, n, finals[0].Sent+finals[1].Sent)
	assert.Len(t, s.handled(), n)
	assert.Len(t, s.list("--status", "resolved"), n)
}

func (s shop) stage() *ops.Stage {
	stage, err := ops.Open(s.t.Context(), ops.Target{Stage: ops.LocalStage, Endpoint: s.stack.Endpoint()})
	require.NoError(s.t, err)
	return stage
}

func (s shop) deployed() settings.DeployedConsumer {
	c, err := s.stage().Consumer(s.name)
	require.NoError(s.t, err)
	return c
}

func (s shop) put(queue settings.Queue, in sqs.SendMessageInput) (id string) {
	in.QueueUrl = &queue.URL
	out, err := sqs.NewFromConfig(s.stack.Config()).SendMessage(s.t.Context(), &in)
	require.NoError(s.t, err)
	return *out.MessageId
}

func unusualLetters(t *testing.T, s shop) {
	type attributes = map[string]types.MessageAttributeValue
	text := func(kind, value string) types.MessageAttributeValue {
		return types.MessageAttributeValue{DataType: &kind, StringValue: &value}
	}
	source := s.deployed().Queues.Source
	typed := s.put(source, sqs.SendMessageInput{MessageBody: aws.String(`{"n":1}`), MessageGroupId: aws.String("acme"), MessageAttributes: attributes{
		"a": text("String", "é"), "b": text("Number", "12.5"), "c": text("Number.cents", "7"),
		"d": {DataType: aws.String("Binary"), BinaryValue: []byte{0, 0xff}}, "e": {DataType: aws.String("Binary.png"), BinaryValue: []byte("\x89PNG")},
	}})
	expired := s.put(source, sqs.SendMessageInput{MessageBody: aws.String(`{"n":2}`), MessageAttributes: attributes{
		message.AttributeExpiresAt: text("String", "2020-01-01T00:00:00Z"),
	}})
	largeBody := `{"n":3,"pad":"` + strings.Repeat(`\"`, 500_000) + `"}`
	large := s.put(source, sqs.SendMessageInput{MessageBody: &largeBody})
	edited := s.put(source, sqs.SendMessageInput{MessageBody: aws.String(`{"n":4}`)})
	discarded := s.put(source, sqs.SendMessageInput{MessageBody: aws.String(`{"n":5}`)})
	s.awaitLetters(5)
	assert.Equal(t, letter.Expired, s.show(expired).Reason)

	s.run(`{"n":4,"mended":true}`, "replay", edited[:13], "--body", "-", "--yes").done(t)
	original, mended := s.show(edited), s.handled()[0].Message
	assert.Equal(t, []any{ops.StatusResolved, `{"n":4}`, mended.ID}, []any{original.Status, original.Message.Body, original.Actions[0].Copy})
	assert.NotEqual(t, edited, mended.ID)

	s.letters("discard", discarded, "--note", "refunded").done(t)
	s.fix()
	assert.Equal(t, 3, s.replay(exitDone).Succeeded)
	byID := map[string]message.Message{}
	for _, run := range s.handled() {
		byID[run.Message.ID] = run.Message
	}
	assert.Equal(t, message.Message{ID: typed, Body: `{"n":1}`, Key: "acme", Attributes: message.Attributes{
		{Name: "a", Type: "String", Value: "é"}, {Name: "b", Type: "Number", Value: "12.5"}, {Name: "c", Type: "Number.cents", Value: "7"},
		{Name: "d", Type: "Binary", Value: "\x00\xff"}, {Name: "e", Type: "Binary.png", Value: "\x89PNG"},
	}}, byID[typed])
	assert.Equal(t, `{"n":2}`, byID[expired].Body)
	assert.True(t, largeBody == byID[large].Body, "the large body was altered")
	assert.Zero(t, byID[discarded])

	s.letters("restore", discarded).done(t)
	assert.Equal(t, 1, s.replay(exitDone).Succeeded)
	exportRunsAgain(t, s, typed)
}

func aPause(t *testing.T, s shop) {
	s.fail(10)
	s.fix()
	assert.Regexp(t, `paused at .* by arn:aws:.*: payments are down\n.*SQS starts deleting messages in \d+d`,
		s.run("", "pause", s.name, "--note", "payments are down").done(t))
	queues := s.deployed().Queues
	for _, queue := range []settings.Queue{queues.Source, queues.Levels["urgent"]} {
		s.put(queue, sqs.SendMessageInput{MessageBody: aws.String(`{"n":99}`)})
	}
	var status string
	s.await("Kafka answers in time", func() bool {
		status = s.run("", "status").done(t)
		return regexp.MustCompile(`\nkafka +\d+ +- `).MatchString(status)
	})
	assert.Regexp(t, `\npaused +2 +0 +0 +0 +10 +paused\n`, status)
	assert.Regexp(t, `\nrabbit +\? +- `, status, "no broker is there")
	assert.Contains(t, status, "payments are down")
	r := s.letters("replay", "--yes")
	assert.Equal(t, exitFailed, r.status)
	assert.Contains(t, r.stderr, "siding resume paused")
	assert.Empty(t, s.handled())

	assert.Regexp(t, `^paused is running.\n\n.*\n(paused .* running +Enabled .*\n){3}$`, s.run("", "resume", s.name).done(t))
	assert.Equal(t, 10, s.replay(exitDone).Succeeded)
	s.await("both priorities run", func() bool { return len(s.handled()) == 12 })
}

func aDamagedObject(t *testing.T, s shop) {
	letters := s.fail(10)
	s.fix()
	key := settings.LettersPrefixOf(s.name) + "date=2026-03-01/bad.jsonl.gz"
	planted{t, s.stage().Bucket, s.stack.Config()}.object(key, []byte("not gzip"))
	shown := s.run("", "show", letters[0].ID)
	assert.Contains(t, shown.stdout, letters[0].ID)
	assert.Contains(t, shown.stderr, key)

	r := siding(t, "", s.replayArgs()...)
	assert.Equal(t, exitFailed, r.status)
	assert.Contains(t, r.stderr, key)
	assert.Len(t, s.handled(), 10)
}

func aRabbitMQLetter(t *testing.T, s shop) {
	s.run("", "invoke", s.name, "../../../../events/rabbitmq-drill.json").done(t)
	s.awaitLetters(3)
	s.fix()
	exportRunsAgain(t, s, "m-1")
	assert.Equal(t, 3, s.replay(exitDone).Succeeded)
}
