package rabbitmq_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/e2e"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/test/rabbittest"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/plan"
)

const (
	// patience is many times what anything takes, for the sake of a loaded machine.
	patience  = 4 * time.Minute
	pollEvery = 250 * time.Millisecond
)

// world is a running stage, with or without a broker.
type world struct {
	broker *rabbittest.Broker
	target e2e.Target
	stack  *local.Stack
	stage  *ops.Stage
}

func start(t *testing.T, stageFile string, broker *rabbittest.Broker) *world {
	t.Helper()
	text, err := os.ReadFile(stageFile)
	require.NoError(t, err)
	var options local.Options
	options.Plan, err = plan.Parse(ops.LocalStage, stageFile, text)
	require.NoError(t, err)
	if broker != nil {
		options.RabbitMQ = broker.URL
	}
	target, stack := e2e.LocalWith(t, options)
	stage, err := ops.Open(t.Context(), ops.Target{Stage: ops.LocalStage, Endpoint: stack.Endpoint()})
	require.NoError(t, err)
	return &world{broker, target, stack, stage}
}

type tests map[string]func(*testing.T, *world)

func (w *world) together(t *testing.T, all tests) {
	t.Helper()
	bound := map[string]func(*testing.T){}
	for name, test := range all {
		bound[name] = func(t *testing.T) { test(t, w) }
	}
	testtool.Together(t, bound)
}

func eventually(t *testing.T, check func(c *assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, patience, pollEvery)
}

// drill returns a body for the drill function, with an id of its own.
func drill(do string) (id string, body []byte) {
	id = rand.Text()
	return id, fmt.Appendf(nil, `{"id":%q,"do":%q}`, id, do)
}

// handled counts a consumer's successful runs, by drill id.
func (w *world) handled(t *testing.T, consumer string) map[string]int {
	t.Helper()
	lines, err := w.target.Logs(t.Context(), "")
	assert.NoError(t, err)
	runs := map[string]int{}
	for _, line := range lines {
		var run struct {
			Consumer, Drill string
			OK              bool
		}
		if json.Unmarshal([]byte(line), &run) == nil && run.Consumer == consumer && run.OK {
			runs[run.Drill]++
		}
	}
	return runs
}

// letters returns what an operator is shown of the messages that hold text.
func (w *world) letters(t *testing.T, consumer, text string) (found []ops.Letter) {
	t.Helper()
	damage, err := w.stage.Each(t.Context(), ops.Filter{Consumer: consumer, Contains: text, Statuses: ops.Statuses()}, func(l ops.Letter) error {
		found = append(found, l)
		return nil
	})
	assert.NoError(t, err)
	assert.Empty(t, damage)
	return found
}

// letter waits until one letter holds text, and is of that replay.
func (w *world) letter(t *testing.T, consumer, text string, replay int) (l ops.Letter) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		found := w.letters(t, consumer, text)
		require.Len(c, found, 1)
		require.Equal(c, replay, found[0].Replay)
		l = found[0]
	})
	return l
}

func (w *world) replay(t *testing.T, l ops.Letter) (replay.Progress, error) {
	t.Helper()
	p, _, err := w.stage.PlanReplay(t.Context(), ops.Filter{Consumer: l.Consumer, IDs: []string{l.ID}})
	if err != nil {
		return replay.Progress{}, err
	}
	return p.Run(t.Context(), replay.Options{Wait: true, Timeout: patience})
}

// channel is a producer's or a consumer's own, with none of Siding's code.
type channel struct {
	*amqp.Channel
	t *testing.T
}

func (w *world) channel(t *testing.T) channel {
	t.Helper()
	connection, err := amqp.Dial(w.broker.URL)
	require.NoError(t, err)
	t.Cleanup(func() { _ = connection.Close() })
	ch, err := connection.Channel()
	require.NoError(t, err)
	require.NoError(t, ch.Confirm(false))
	return channel{ch, t}
}

// declare makes a durable queue with a new name.
func (c channel) declare(arguments amqp.Table) string {
	q, err := c.QueueDeclare(rand.Text(), true, false, false, false, arguments)
	require.NoError(c.t, err)
	return q.Name
}

func (c channel) publish(exchange, key string, m amqp.Publishing) {
	confirm, err := c.PublishWithDeferredConfirm(exchange, key, false, false, m)
	require.NoError(c.t, err)
	require.True(c.t, confirm.Wait())
}

// take waits for a message, and leaves it to be acknowledged.
func (c channel) take(queue string) (d amqp.Delivery) {
	eventually(c.t, func(collect *assert.CollectT) {
		got, ok, err := c.Get(queue, false)
		require.NoError(collect, err)
		require.True(collect, ok, "the queue is empty")
		d = got
	})
	return d
}

func (w *world) held(t *testing.T, queue string) int {
	t.Helper()
	n, err := w.broker.Messages(t.Context(), queue)
	assert.NoError(t, err)
	return n
}
