package consumer_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
)

const fifo = "sqs: {fifo: true}"

var errBoom = errors.New("boom")

type raw = consumer.Message[[]byte]

// run is one call of a test's handler.
type run struct {
	body    string
	attempt int
	at      time.Time
	handled bool
}

// world is an in-memory consumer whose handler sees raw bodies, and a record of its runs.
type world struct {
	*memstack.Consumer
	t   *testing.T
	log bytes.Buffer

	mu   sync.Mutex
	runs []run
}

func planWith(t testing.TB, settings string) *plan.Plan {
	t.Helper()
	p, err := plan.Parse("test", "test.yaml", []byte("consumers: {c: {handler: ./c, "+settings+"}}"))
	require.NoError(t, err)
	return p
}

func newWorld(t *testing.T, settings string, handle consumer.Handler[[]byte], options ...consumer.Option) *world {
	t.Helper()
	w := &world{t: t}
	recorded := consumer.Handler[[]byte](func(ctx context.Context, m raw) error {
		w.mu.Lock()
		i := len(w.runs)
		w.runs = append(w.runs, run{body: m.Raw, attempt: m.Attempt, at: w.Now()})
		w.mu.Unlock()
		err := handle(ctx, m)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.runs[i].handled = err == nil
		return err
	})
	p := planWith(t, settings)
	var o adapt.Options
	consumer.Options(options...)(&o)
	var err error
	w.Consumer, err = memstack.New(p, p.Consumers[0], recorded.ForEngine(o), &w.log)
	require.NoError(t, err)
	w.Options = o
	return w
}

// failing fails the messages with the given bodies.
func failing(err error, bodies ...string) consumer.Handler[[]byte] {
	return func(_ context.Context, m raw) error {
		if slices.Contains(bodies, m.Raw) {
			return err
		}
		return nil
	}
}

// send sends bodies. On a FIFO queue or a topic, a body's first letter is its key.
func (w *world) send(bodies ...string) (ids []string) {
	w.t.Helper()
	for _, body := range bodies {
		m := message.Message{Body: body}
		if w.Settings.Queues.Source.FIFO || w.Topic != nil {
			m.Key = body[:1]
		}
		ids = append(ids, w.sendMessage(m))
	}
	return ids
}

func (w *world) sendMessage(m message.Message) string {
	w.t.Helper()
	id, err := w.Publish(m)
	require.NoError(w.t, err)
	return id
}

func (w *world) drain() {
	w.t.Helper()
	require.NoError(w.t, w.Drain(w.t.Context()))
}

// step delivers one batch from the source and returns the ids reported failed.
func (w *world) step() (failed []string) {
	w.t.Helper()
	p := w.SourcePoller()
	p.Invoke = func(ctx context.Context, payload []byte) ([]byte, error) {
		response, err := w.Invoke(ctx, payload)
		require.NoError(w.t, err)
		var parsed struct {
			BatchItemFailures []struct{ ItemIdentifier string }
		}
		require.NoError(w.t, json.Unmarshal(response, &parsed))
		for _, f := range parsed.BatchItemFailures {
			failed = append(failed, f.ItemIdentifier)
		}
		return response, nil
	}
	delivered, err := p.Step(w.t.Context())
	require.NoError(w.t, err)
	require.Positive(w.t, delivered)
	return failed
}

// throttled is the source's poller with a function that never runs.
func (w *world) throttled() poller.SQS {
	p := w.SourcePoller()
	p.Invoke = func(context.Context, []byte) ([]byte, error) { return nil, errors.New("throttled") }
	return p
}

// outage fails the calls that match until the clock has moved by d.
func (w *world) outage(d time.Duration, match func(memstack.Call) bool) {
	end := w.Now().Add(d)
	w.Fault = func(c memstack.Call) fakesqs.Fault { return fakesqs.Fault{Fail: match(c) && w.Now().Before(end)} }
}

func toDLQ(c memstack.Call) bool {
	return c.Action == "SendMessageBatch" && strings.Contains(c.Queue, "-dlq")
}

func (w *world) letters() []letter.Letter {
	w.t.Helper()
	letters, err := w.Letters()
	require.NoError(w.t, err)
	return letters
}

func (w *world) onlyLetter() letter.Letter {
	w.t.Helper()
	letters := w.letters()
	require.Len(w.t, letters, 1)
	return letters[0]
}

func (w *world) runsOf(body string) []run {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.runs), func(r run) bool { return r.body != body })
}

func (w *world) attempts(body string) (numbers []int) {
	for _, r := range w.runsOf(body) {
		numbers = append(numbers, r.attempt)
	}
	return numbers
}

// waits returns the times between a body's runs.
func (w *world) waits(body string) (waits []time.Duration) {
	runs := w.runsOf(body)
	for i := 1; i < len(runs); i++ {
		waits = append(waits, runs[i].at.Sub(runs[i-1].at))
	}
	return waits
}

// order returns the bodies with a prefix, once for each run.
func (w *world) order(prefix string) (bodies []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range w.runs {
		if strings.HasPrefix(r.body, prefix) {
			bodies = append(bodies, r.body)
		}
	}
	return bodies
}

func (w *world) requireHandled(bodies ...string) {
	w.t.Helper()
	for _, body := range bodies {
		require.True(w.t, slices.ContainsFunc(w.runsOf(body), func(r run) bool { return r.handled }), "%s was not handled", body)
	}
}

// metric sums a metric over the log.
func (w *world) metric(name string) (sum float64) {
	w.t.Helper()
	for line := range strings.Lines(w.log.String()) {
		var fields map[string]any
		require.NoError(w.t, json.Unmarshal([]byte(line), &fields))
		if value, ok := fields[name].(float64); ok && fields["_aws"] != nil {
			sum += value
		}
	}
	return sum
}

func ten() []string { return strings.Fields("m1 m2 m3 m4 m5 m6 m7 m8 m9 m10") }

func without(all []string, body string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(b string) bool { return b == body })
}

func (w *world) letterOf(body string) letter.Letter {
	letters := w.letters()
	i := slices.IndexFunc(letters, func(l letter.Letter) bool { return l.Message.Body == body })
	require.GreaterOrEqual(w.t, i, 0, "%s has no letter", body)
	return letters[i]
}
