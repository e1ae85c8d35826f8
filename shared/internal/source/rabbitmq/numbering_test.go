package rabbitmq_test

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	twin            = `{"basicProperties":{"messageId":"m"},"data":"QQ=="}`
	redeliveredTwin = `{"basicProperties":{"messageId":"m"},"data":"QQ==","redelivered":true}`
)

var twinID = rabbitmq.ID("m", "", []byte("A"))

// counts is the ledger, the clock and the invocation of a test's processes.
type counts struct {
	ledger.Table
	mu   sync.Mutex
	rows map[ledger.Key]ledger.Row
	down error
	now  time.Time
}

func (c *counts) Get(context.Context, []ledger.Key) (map[ledger.Key]ledger.Row, error) {
	return maps.Clone(c.rows), nil
}

func (c *counts) Advance(_ context.Context, row ledger.Row) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.down == nil {
		c.rows[row.Key] = row
	}
	return c.down
}

func (*counts) Report(string, string, error) {}
func (*counts) Resumed() bool                { return false }
func (*counts) Began() time.Time             { return time.Time{} }
func (*counts) IsDone(int) bool              { return false }

func settle(t *testing.T, batch engine.Batch, in *engine.Input, action retry.Action) {
	batch.Settle(t.Context(), []engine.Settlement{{Input: in, Fate: retry.Fate{Action: action}}}, engine.BeforeAnswer)
}

// process returns a function that delivers a batch to one process, and returns the IDs' suffixes.
func (c *counts) process(t *testing.T) func(succeeds bool, messages ...string) []string {
	deps := source.Deps{Ledger: ledger.Ledger{Table: c}, Now: func() time.Time { return c.now }}
	s := rabbitmq.Kind{}.New(settings.Consumer{RabbitMQ: &settings.RabbitMQ{DeadLetters: true}}, deps)
	return func(succeeds bool, messages ...string) (suffixes []string) {
		batch, err := s.Parse(eventWith(messages...))
		require.NoError(t, err)
		deliveries := batch.Open(t.Context(), c)
		for i, id := range batch.(engine.Renamer).Rename(t.Context(), deliveries, false) {
			require.Equal(t, twinID, rabbitmq.SharedID(id))
			if suffixes = append(suffixes, strings.TrimPrefix(id, twinID)); succeeds {
				settle(t, batch, deliveries[i], retry.DeadLetter)
			}
		}
		_, err = batch.Answer()
		require.Equal(t, succeeds, err == nil)
		return suffixes
	}
}

func TestEqualMessagesAreNumberedAcrossProcesses(t *testing.T) {
	c := &counts{rows: map[ledger.Key]ledger.Row{}}
	assert.Equal(t, []string{"", "~2"}, c.process(t)(true, redeliveredTwin, redeliveredTwin), "never counted before")
	assert.Equal(t, []string{"~3"}, c.process(t)(true, twin))
	assert.Equal(t, []string{"~3"}, c.process(t)(true, redeliveredTwin))
	assert.Equal(t, []string{"~2", "~3", "~4"}, c.process(t)(true, redeliveredTwin, redeliveredTwin, twin))

	back := `{"basicProperties":{"messageId":"m","headers":{"x-siding-replay":"` + rabbitmq.ReplayMark(twinID+"~2", 1) + `"}},"data":"QQ=="}`
	assert.Equal(t, []string{"~2"}, c.process(t)(true, back), "a replay that died again")

	c.down = errors.New("the ledger is down")
	assert.Regexp(t, `^~\w{8}$`, c.process(t)(true, twin)[0])
}

func TestARetriedBatchKeepsItsNumbers(t *testing.T) {
	c := &counts{rows: map[ledger.Key]ledger.Row{}}
	deliver := c.process(t)
	assert.Equal(t, []string{"", "~2"}, deliver(false, twin, twin))
	assert.Equal(t, []string{"", "~2"}, deliver(false, twin, twin), "Lambda retried the batch")
	assert.Equal(t, []string{""}, deliver(true, redeliveredTwin), "the broker redelivered it in two parts")
	assert.Equal(t, []string{"~2"}, deliver(true, redeliveredTwin))
	assert.Equal(t, []string{"~3"}, deliver(false, twin), "a third message")
	c.now = c.now.Add(time.Hour)
	assert.Equal(t, []string{"~4"}, deliver(true, twin), "another process may have acknowledged the third")
}

func TestAHandlerSeesNoSuffix(t *testing.T) {
	var seen string
	handle := adapt.Handler(consumer.Handler[[]byte](func(_ context.Context, m consumer.Message[[]byte]) error {
		seen = m.ID
		return nil
	}))(settings.Handling{})
	m := parse(t, twin)[0].Message
	for id, want := range map[string]string{twinID + "~2": twinID, "a-0123abcd~2-0123abcd": "a-0123abcd~2-0123abcd"} {
		m.ID = id
		require.NoError(t, handle(t.Context(), engine.Call{Message: &m}))
		assert.Equal(t, want, seen)
	}
}

// Another process may have acknowledged the failed batch, so the equal may be a new message.
func TestTheEqualOfAMessageThatFinishedInAFailedBatchIsNotSkipped(t *testing.T) {
	s := rabbitmq.Kind{}.New(settings.Consumer{RabbitMQ: &settings.RabbitMQ{DeadLetters: true}}, source.Deps{Now: func() time.Time { return time.Time{} }})
	failed, err := s.Parse(eventWith(twin, `{"data":"Qg=="}`))
	require.NoError(t, err)
	settle(t, failed, failed.Open(t.Context(), &counts{})[0], retry.DeadLetter)
	_, err = failed.Answer()
	require.Error(t, err)

	next, err := s.Parse(eventWith(twin))
	require.NoError(t, err)
	assert.Len(t, next.Open(t.Context(), &counts{}), 1)
}
