package sim

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// shardPoll is how often Lambda looks at a shard of a DynamoDB stream.
const shardPoll = 250 * time.Millisecond

// shardsMapping returns the mapping of a Kinesis or DynamoDB stream, which reads two shards at once.
func shardsMapping(r *memstack.Consumer, deliver memstack.Function) *mapping {
	poller := r.BrokerPoller(deliver)
	var backoff atomic.Int64
	return &mapping{
		name: "stream", limit: 2,
		look: func() (int, bool) { return r.Backlog(), r.Backlog() > 0 },
		step: func(ctx context.Context) {
			switch delivered, err := poller.Step(ctx); {
			case err != nil:
				wait := min(2*time.Duration(backoff.Load())+100*time.Millisecond, longestStreamBackoff)
				backoff.Store(int64(wait))
				time.Sleep(wait)
			case delivered == 0:
				time.Sleep(shardPoll)
			default:
				backoff.Store(0)
			}
		},
	}
}

// reshard may change the shards before a message is sent. That plays a part only if a key is locked.
func (w *simulation) reshard(next *Script) {
	for _, t := range []Trait{shardsSplit, shardsMerge, shardsRoll} {
		d := w.diceFor(string(t), next.Name)
		if !w.has(t) || !d.oneIn(5) {
			continue
		}
		stream := w.consumer.Stream
		open := stream.Open()
		switch i := d.IntN(len(open)); {
		case t == shardsSplit:
			must(stream.Split(open[i], nil))
		case t == shardsRoll:
			must(stream.Merge(open[i]))
		case i > 0:
			must(stream.Merge(open[i-1], open[i]))
		default:
			continue
		}
		if len(w.consumer.Rows(ledger.KeyLocksInfix)) > 0 {
			w.history.saw(t)
		}
	}
}
