package conformance_test

import (
	"context"
	"io"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/test/asitem"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

type raw = consumer.Message[[]byte]

// fixture is a consumer of one source on memstack, with a record of its handler's runs.
type fixture struct {
	*memstack.Consumer
	t       *testing.T
	kind    message.Source
	ordered bool

	mu   sync.Mutex
	runs []raw
}

func (s source) start(t *testing.T, handle func(raw) error) *fixture {
	t.Helper()
	p, err := plan.Parse("test", "test.yaml", []byte("consumers: {c: {handler: ./c, "+s.stage+"}}"))
	require.NoError(t, err)
	f := &fixture{t: t, kind: s.kind, ordered: s.ordered}
	f.Consumer, err = memstack.New(p, p.Consumers[0], adapt.Handler(consumer.Handler[[]byte](func(_ context.Context, m raw) error {
		m.Raw = asitem.Body(m.Raw)
		f.mu.Lock()
		f.runs = append(f.runs, m)
		f.mu.Unlock()
		return handle(m)
	})), io.Discard)
	require.NoError(t, err)
	if s.kind == message.DynamoDB {
		require.NoError(t, f.Stream.Merge(f.Stream.Open()...)) // so that the messages share a batch
	}
	return f
}

// publish puts m on the source. On DynamoDB it is inside an item.
func (f *fixture) publish(m message.Message) (string, error) {
	if f.kind == message.DynamoDB {
		m = asitem.Holding(m)
	}
	return f.Publish(m)
}

// send publishes bodies. On an ordered source, a body's first letter is its key.
func (f *fixture) send(bodies ...string) (ids []string) {
	f.t.Helper()
	for _, body := range bodies {
		m := message.Message{Body: body}
		if f.ordered {
			m.Key = body[:1]
		}
		id, err := f.publish(m)
		require.NoError(f.t, err)
		ids = append(ids, id)
	}
	return ids
}

// drain runs until nothing is pending, and checks that the source is then empty.
func (f *fixture) drain() {
	f.t.Helper()
	require.NoError(f.t, f.Drain(f.t.Context()))
	require.Zero(f.t, f.unacknowledged())
}

// unacknowledged counts the messages that are still on the source.
func (f *fixture) unacknowledged() int {
	queued, _ := f.SQS.Contents(settings.QueueNameOf(f.Settings.Queues.Source.ARN))
	return queued + f.Backlog()
}

// started returns the body of each run, in the order that the runs began.
func (f *fixture) started() (bodies []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range f.runs {
		bodies = append(bodies, m.Raw)
	}
	return bodies
}

func (f *fixture) attempts(body string) (numbers []int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range f.runs {
		if m.Raw == body {
			numbers = append(numbers, m.Attempt)
		}
	}
	return numbers
}

func (f *fixture) letters() []letter.Letter {
	f.t.Helper()
	letters, err := f.Letters()
	require.NoError(f.t, err)
	return letters
}

func (f *fixture) onlyLetter() letter.Letter {
	f.t.Helper()
	letters := f.letters()
	require.Len(f.t, letters, 1)
	return letters[0]
}
