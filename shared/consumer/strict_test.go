package consumer_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/strict"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// strictWorld has a consumer with strict_order, which rejects the bodies in bad.
type strictWorld struct {
	*world
	bad sync.Map
}

func inStrictOrder(t *testing.T, test func(*testing.T, func(bad ...string) *strictWorld)) {
	for name, source := range map[string]string{"fifo": fifo, "kafka": kafka("")} {
		t.Run(name, func(t *testing.T) {
			test(t, func(bad ...string) *strictWorld {
				w := &strictWorld{}
				for _, body := range bad {
					w.bad.Store(body, true)
				}
				w.world = newWorld(t, source+", strict_order: true", func(_ context.Context, m raw) error {
					if _, isBad := w.bad.Load(m.Raw); isBad {
						return consumer.Permanent(errBoom)
					}
					return nil
				})
				return w
			})
		})
	}
}

func (w *strictWorld) enqueue(e handoff.Envelope) {
	require.NoError(w.t, w.Sender().SendEnvelopes(w.t.Context(), []handoff.Envelope{e}, w.Now())[0])
}

func (w *strictWorld) replay(body string, n int) {
	w.enqueue(handoff.Envelope{Replay: n, Born: w.Now(), Message: w.letterOf(body).Message})
}

func (w *strictWorld) discard(body string) {
	l := w.letterOf(body)
	w.enqueue(strict.ReleaseRequest(l.Message.Key, l.ID, w.Now()))
}

func (w *strictWorld) blocks() map[string]ledger.Block {
	blocks, err := ledger.Ledger{Table: w.Deps.Table, Consumer: "c"}.ActiveBlocks(w.t.Context())
	require.NoError(w.t, err)
	return blocks
}

func TestAKeyWaitsBehindItsLetterUntilAReplayIsHandled(t *testing.T) {
	inStrictOrder(t, func(t *testing.T, start func(...string) *strictWorld) {
		w, bodies := start("A1"), numbered("A", 400)
		w.send(append(bodies[:200:200], "B0")...)
		w.drain()
		w.Advance(90 * day)
		w.send(bodies[200:300]...)
		w.drain()
		assert.Equal(t, []string{"A0", "A1"}, w.order("A"))
		w.requireHandled("B0")
		block := w.blocks()[ledger.HashKey("A")]
		assert.Equal(t, []any{"A", w.letterOf("A1").ID, 298}, []any{block.Key, block.Letter, block.Waiting()})

		w.replay("A1", 1)
		w.drain()
		assert.Equal(t, []string{"A0", "A1", "A1"}, w.order("A"), "the replay failed again")

		w.bad.Clear()
		w.replay("A1", 2)
		w.send(bodies[300:]...)
		w.drain()
		assert.Equal(t, bodies[1:], w.order("A")[3:])
		assert.Empty(t, w.blocks())
		assert.Empty(t, w.Bucket.Objects(settings.ParkedPrefix))
	})
}

func TestAParkedMessageThatFailsBlocksItsKeyAgain(t *testing.T) {
	inStrictOrder(t, func(t *testing.T, start func(...string) *strictWorld) {
		w, bodies := start("A0", "A25", "A49"), numbered("A", 50)
		w.send(bodies...)
		w.drain()
		w.discard("A0")
		w.drain()
		assert.Equal(t, bodies[:26], w.order("A"))
		w.discard("A0") // which it no longer waits behind
		w.drain()
		assert.Equal(t, bodies[:26], w.order("A"))
		for _, body := range []string{"A25", "A49"} {
			w.discard(body)
			w.drain()
		}
		assert.Equal(t, bodies, w.order("A"))
		assert.Empty(t, w.blocks())
		assert.Empty(t, w.Bucket.Objects(settings.ParkedPrefix))
	})
}

func TestAHealthyBatchInStrictOrderMakesOneMoreRead(t *testing.T) {
	inStrictOrder(t, func(t *testing.T, start func(...string) *strictWorld) {
		w := start()
		w.send("A0", "B0", "A1")
		w.drain()
		isForBlocks := func(c memstack.Call) bool { return len(c.Entries) > 0 && strings.Contains(c.Entries[0].ID, "#blocks") }
		assert.Len(t, slices.DeleteFunc(w.Calls(), func(c memstack.Call) bool { return !isForBlocks(c) }), 1)
	})
}

func TestStrictOrderHoldsWhenCallsFail(t *testing.T) { checkStrictOrderUnderFaults(t, 0, 3) }

// checkStrictOrderUnderFaults runs the seeds from first up to, and not including, end.
func checkStrictOrderUnderFaults(t *testing.T, first, end uint64) {
	inStrictOrder(t, func(t *testing.T, start func(...string) *strictWorld) {
		for seed := first; seed < end; seed++ {
			bad := []string{"A2", "A17", "A18"}
			w, bodies := start(bad...), numbered("A", 40)
			var mu sync.Mutex
			random := rand.New(rand.NewPCG(seed, 1))
			w.Fault = func(memstack.Call) fakesqs.Fault {
				mu.Lock()
				defer mu.Unlock()
				n := random.IntN(16)
				return fakesqs.Fault{Fail: n == 0, LoseReply: n == 1}
			}
			for i, body := range bad {
				w.send(bodies[i*10:][:10]...)
				w.drain()
				require.NotContains(t, w.order("A"), bodies[slices.Index(bodies, body)+1], "seed %d", seed)
				w.bad.Delete(body)
				w.replay(body, 1)
			}
			w.send(bodies[30:]...)
			w.drain()
			var firstRuns []string
			for _, body := range w.order("A") {
				if !slices.Contains(firstRuns, body) {
					firstRuns = append(firstRuns, body)
				}
			}
			require.Equal(t, bodies, firstRuns, "seed %d", seed)
			require.Empty(t, w.blocks(), "seed %d", seed)
		}
	})
}

func TestReplayingARedrivenRequestReleasesItsKey(t *testing.T) {
	inStrictOrder(t, func(t *testing.T, start func(...string) *strictWorld) {
		w := start("A0", "A2")
		w.send("A0", "A1", "A2", "A3")
		w.drain()
		// This is all that a redriven request's letter keeps of it.
		request := strict.ReleaseRequest("A", handoff.AnyLetter, w.Now()).Message
		w.Advance(time.Second)
		for replay := 1; replay <= 2; replay++ {
			w.enqueue(handoff.Envelope{Replay: replay, Born: w.Now(), Message: request})
			w.drain()
			assert.Equal(t, []string{"A0", "A1", "A2"}, w.order(""), "the handler never sees it, and it frees no later letter")
		}
	})
}

func TestADiscardedMessageThatWasParkedTwiceDoesNotRunAgain(t *testing.T) {
	inStrictOrder(t, func(t *testing.T, start func(...string) *strictWorld) {
		w := start("A0", "A1")
		w.send("A0")
		w.drain()
		twice := message.Message{ID: "twice", Key: "A", Body: "A1", Origin: w.letterOf("A0").Message.Origin}
		for range 2 {
			w.enqueue(handoff.Envelope{Born: w.Now(), Message: twice})
			w.drain()
			w.Advance(time.Hour)
		}
		w.send("A2")
		w.drain()
		require.Equal(t, 3, w.blocks()[ledger.HashKey("A")].Waiting())
		for _, body := range []string{"A0", "A1"} {
			w.discard(body)
			w.drain()
		}
		assert.Equal(t, []string{"A0", "A1", "A2"}, w.order("A"))
		assert.Empty(t, w.blocks())
	})
}
