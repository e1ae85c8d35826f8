package compat

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

var spilledBody = "spilled " + strings.Repeat("x", 3000)

// stageV2 is today's code on the whole stage that version 2 left, with a handler that no longer fails.
type stageV2 struct {
	*memstack.Stage
	t         *testing.T
	consumers map[string]*memstack.Consumer

	mu sync.Mutex
	// handled lists the bodies that ran, by consumer. attempts is by body.
	handled  map[string][]string
	attempts map[string]int
}

func upgradeV2(t *testing.T) *stageV2 {
	p, err := plan.Load("testdata/v2/stage.yaml")
	require.NoError(t, err)
	s := &stageV2{t: t, consumers: map[string]*memstack.Consumer{}, handled: map[string][]string{}, attempts: map[string]int{}}
	s.Stage, _ = restore(t, v2, p)
	messages := parse[queued](t, lines(t, v2, "queues.jsonl")...)
	for _, c := range p.Consumers {
		s.consumers[c.Name], err = s.Add(c, adapt.Handler(s.handler(c.Name)))
		require.NoError(t, err)
		for _, q := range s.consumers[c.Name].Queues() {
			queue := settings.Queue{URL: s.consumers[c.Name].QueuePoller(q, nil).QueueURL, FIFO: q.FIFO}
			s.refill(c.Name, queue, slices.DeleteFunc(slices.Clone(messages), func(m queued) bool { return m.Queue != q.Name }))
		}
	}
	return s
}

func (s *stageV2) handler(name string) consumer.Handler[[]byte] {
	handle := func(_ context.Context, m consumer.Message[[]byte]) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.handled[name], s.attempts[m.Raw] = append(s.handled[name], m.Raw), m.Attempt
		return nil
	}
	if name != "payments" {
		return handle
	}
	return consumer.Once(handle, consumer.OnceOptions[[]byte]{
		Key:     func(m consumer.Message[[]byte]) string { return strings.Fields(m.Raw)[0] },
		Payload: func(m consumer.Message[[]byte]) string { return m.Raw },
	})
}

// refill puts a queue's messages back. SQS gives each a new ID, so its delivery row is copied to that.
func (s *stageV2) refill(name string, queue settings.Queue, messages []queued) {
	for _, m := range messages {
		require.Equal(s.t, messages[0].Receives, m.Receives, "they are received together below")
		sent := message.Message{Key: m.Group, Body: m.Body}
		for name, value := range m.Attributes {
			sent.Attributes = append(sent.Attributes, message.Attribute{Name: name, Value: value})
		}
		id, err := s.Send(queue, sent)
		require.NoError(s.t, err)
		require.Empty(s.t, s.Rows("#delivery#"+id), "the new ID must not be one of the samples'")
		for _, r := range s.Rows("#delivery#" + m.ID) {
			r.Partition = name + "#delivery#" + id
			require.NoError(s.t, s.Deps.Table.Put(s.t.Context(), []ledger.Row{r}))
		}
	}
	for n := 0; len(messages) > 0 && n < messages[0].Receives; n++ {
		out, err := s.Deps.SQS.API.ReceiveMessage(s.t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &queue.URL, MaxNumberOfMessages: 10, VisibilityTimeout: 1})
		require.NoError(s.t, err)
		require.Len(s.t, out.Messages, len(messages))
		s.Advance(time.Second)
	}
}

// run publishes bodies, runs until nothing is pending, and returns what the consumer has handled since the last call.
func (s *stageV2) run(name, key string, bodies ...string) []string {
	for _, body := range bodies {
		_, err := s.consumers[name].Publish(message.Message{Key: key, Body: body})
		require.NoError(s.t, err)
	}
	require.NoError(s.t, s.Drain(s.t.Context()))
	defer delete(s.handled, name)
	return s.handled[name]
}

func (s *stageV2) ledger(name string) ledger.Ledger {
	return ledger.Ledger{Table: s.Deps.Table, Consumer: name}
}

// latest returns a consumer's letter for each body: that of the highest replay, and then the last.
func (s *stageV2) latest(name string) map[string]letter.Letter {
	all, err := s.Letters()
	require.NoError(s.t, err)
	latest := map[string]letter.Letter{}
	for _, l := range all {
		if l.Consumer == name && l.Replay >= latest[l.Message.Body].Replay {
			latest[l.Message.Body] = l
		}
	}
	return latest
}

func (s *stageV2) record(l letter.Letter) ledger.ReplayRecord {
	records, err := s.ledger(l.Consumer).Records(s.t.Context(), map[string]ledger.Failure{l.ID: ledger.FailureOf(l)})
	require.NoError(s.t, err)
	return records[l.ID]
}

// statuses returns the status of a consumer's letters, by body.
func (s *stageV2) statuses(name string) map[string]ledger.Status {
	statuses := map[string]ledger.Status{}
	for body, l := range s.latest(name) {
		statuses[body], _ = s.record(l).StatusOf(ledger.FailureOf(l), s.Now())
	}
	return statuses
}

// Sleep runs the consumers while a replay waits.
func (s *stageV2) Sleep(ctx context.Context, d time.Duration) error {
	defer s.Advance(d)
	return s.Drain(ctx)
}

// replay replays the letter that has this body, and returns what then ran.
func (s *stageV2) replay(name, body string) []string {
	l, c := s.latest(name)[body], s.consumers[name]
	item, ok := replay.ItemOf(l, ledger.FailureOf(l), replay.PositionOf(l.Message.Origin), s.record(l), s.Now())
	require.True(s.t, ok)
	queue := c.Settings.Queues.Retry
	_, err := replay.Run(s.t.Context(), replay.Deps{
		Table: s.Deps.Table, Clock: s,
		Consumers: map[string]replay.Consumer{name: {Sender: c.Sender(), Ordered: queue.FIFO, Retention: queue.Retention}},
		Load:      func(context.Context, replay.Item) (message.Message, error) { return l.Message, nil },
	}, []replay.Item{item}, replay.Options{By: "test"})
	require.NoError(s.t, err)
	return s.run(name, "")
}

func numbered(prefix string, from, to int) (bodies []string) {
	for n := from; n <= to; n++ {
		bodies = append(bodies, fmt.Sprint(prefix, n))
	}
	return bodies
}

func TestWaitingMessagesGoOnFromTheirLastAttempt(t *testing.T) {
	s := upgradeV2(t)
	assert.ElementsMatch(t, []string{"retrying", "waiting", spilledBody, "replaying"}, s.run("orders", ""))
	assert.Equal(t, []string{"invoice"}, s.run("invoices", ""))
	assert.Subset(t, s.attempts, map[string]int{"retrying": 2, "waiting": 2, spilledBody: 2, "replaying": 1, "invoice": 2})
	letters, err := s.Letters()
	require.NoError(t, err)
	assert.Len(t, letters, 16, "the archive's, and the one in a DLQ")
	for _, c := range s.consumers {
		for _, q := range c.Queues() {
			left, _ := s.SQS.Contents(q.Name)
			assert.Zero(t, left, q.Name)
		}
	}
}

func TestLettersKeepTheirStatus(t *testing.T) {
	s := upgradeV2(t)
	want := map[string]ledger.Status{
		"open": ledger.StatusOpen, "crashed": ledger.StatusOpen, "again": ledger.StatusOpen, "restored": ledger.StatusOpen,
		"resolved": ledger.StatusResolved, "discarded": ledger.StatusDiscarded, "replaying": ledger.StatusReplaying,
	}
	assert.Equal(t, want, s.statuses("orders"))

	s.run("orders", "")
	for _, body := range []string{"open", "again", "restored"} {
		assert.Equal(t, []string{body}, s.replay("orders", body))
		want[body] = ledger.StatusResolved
	}
	want["replaying"], want["unarchived"] = ledger.StatusResolved, ledger.StatusOpen
	assert.Equal(t, want, s.statuses("orders"))
}

func TestPackedEnvelopesGoOnInOrderAndReleaseTheirKey(t *testing.T) {
	s := upgradeV2(t)
	// The new record is delivered first, so only the stored key lock can keep it back.
	assert.Equal(t, numbered("click", 2, 30), s.run("clicks", binaryKey, "click30"), "the first two had finished")
	assert.Subset(t, s.attempts, map[string]int{"click2": 2, "click3": 1})
	assert.Empty(t, s.Rows(ledger.KeyLocksInfix))
}

func TestParkedMessagesWaitForTheirLetterAndRunInOrder(t *testing.T) {
	s := upgradeV2(t)
	assert.Equal(t, []string{"c1", "c2"}, s.run("payments", "a", "a4"), "only key c's letter was discarded")
	assert.Equal(t, []string{"declined", "a1", "a2", "a3", "a4"}, s.replay("payments", "declined"))
	assert.Empty(t, s.run("accounts", binaryKey, "k4"))
	assert.Equal(t, []string{"closed", "k1 \x00\xff", "k2", "k3", "k4"}, s.replay("accounts", "closed"))
	assert.Len(t, s.Bucket.Objects(settings.ParkedPrefix), 1, "key b is still blocked")
}

func TestOnceRemembersItsKeys(t *testing.T) {
	s := upgradeV2(t)
	s.run("payments", "")
	assert.Equal(t, []string{"refunded"}, s.run("payments", "e", "paid", "refunded"), "one had succeeded, and the other had no effect")
	assert.NotContains(t, s.latest("payments"), "paid")
	assert.Empty(t, s.run("payments", "e", "paid twice as much"))
	assert.Equal(t, letter.Rejected, s.latest("payments")["paid twice as much"].Reason)

	assert.Equal(t, []string{"panicked", "b1"}, s.replay("payments", "panicked"))
	assert.Equal(t, []string{"died"}, s.replay("payments", "died"))
	assert.Empty(t, s.run("payments", "f", "panicked", "died"), "both have now succeeded")
}

func TestOnceDoesNotRepeatARunWhoseOutcomeWasUnknown(t *testing.T) {
	s := upgradeV2(t)
	s.run("payments", "")
	for _, body := range []string{"panicked", "died"} {
		before := s.latest("payments")[body]
		assert.Empty(t, s.run("payments", body, body))
		resend := s.latest("payments")[body]
		assert.NotEqual(t, before.ID, resend.ID)
		assert.Equal(t, letter.Unknown, resend.Reason)
	}
}

func TestOutagesGoOn(t *testing.T) {
	s := upgradeV2(t)
	since := time.Date(2027, 1, 1, 5, 1, 7, 2e8, time.UTC)
	for name, want := range map[string][]any{
		"mail":   {"the database is down", retry.Declared, since, since.Add(4 * time.Hour), false},
		"search": {"order *: 余额不足", retry.Other, since, since.Add(time.Hour), true},
	} {
		brake, err := s.ledger(name).Brake(t.Context())
		require.NoError(t, err)
		require.Len(t, brake.Causes, 1)
		for _, c := range brake.Causes {
			assert.Equal(t, want, []any{c.Text, c.Kind, c.Since, c.Until, brake.FailingSince.Equal(since)})
		}
	}
	assert.ElementsMatch(t, numbered("mail", 0, 11), s.run("mail", ""))
	assert.ElementsMatch(t, numbered("search", 0, 11), s.run("search", ""))
}
