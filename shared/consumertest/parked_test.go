package consumertest_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumertest"
)

// bank charges payments, each named by its body, unless they are in broken.
type bank struct {
	mu      sync.Mutex
	broken  map[string]error
	charged []string
}

var errDeclined = consumer.Permanent(errors.New("declined"))

func (b *bank) charge(_ context.Context, m consumer.Message[[]byte]) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.broken[m.Raw]; err != nil {
		return err
	}
	b.charged = append(b.charged, m.Raw)
	return nil
}

// payments returns messages whose ID is their body, and whose key is its first letter.
func payments(bodies ...string) (messages []consumertest.Message) {
	for _, body := range bodies {
		messages = append(messages, consumertest.Message{ID: body, Body: body, Key: body[:1]})
	}
	return messages
}

// fates names every outcome that is set in each result.
func fates(results []consumertest.Result) string {
	var all []string
	for _, r := range results {
		for fate, set := range map[string]bool{"handled": r.Handled, "skipped": r.Skipped, "discarded": r.Discarded, "parked": r.Parked, "letter": r.Letter != nil} {
			if set {
				all = append(all, r.ID+" "+fate)
			}
		}
	}
	return strings.Join(all, ", ")
}

func onEachOrderedSource(t *testing.T, test func(*testing.T, *bank, *consumertest.Consumer)) {
	for name, source := range map[string]string{
		"fifo":  "sqs: {fifo: true}",
		"kafka": "kafka: {topic: log, brokers: [broker.invalid:9092], auth: none, start: earliest}",
	} {
		t.Run(name, func(t *testing.T) {
			b := &bank{}
			test(t, b, consumertest.New(t, consumer.Once(b.charge, consumer.OnceOptions[[]byte]{}),
				consumertest.WithSettings(source+"\nstrict_order: true\nretry: {attempts: 1, on_exhausted: discard}")))
		})
	}
}

func TestAMessageBehindALetterIsParked(t *testing.T) {
	onEachOrderedSource(t, func(t *testing.T, b *bank, c *consumertest.Consumer) {
		b.broken = map[string]error{"a1": errors.New("exhausted"), "a2": errDeclined}
		assert.Equal(t, "a1 discarded, a2 letter, a3 parked, b1 handled", fates(c.Run(payments("a1", "a2", "a3", "b1")...)))
		assert.Equal(t, "a4 parked", fates(c.Run(payments("a4")...)))
	})
}
