package engine_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// timedOutBatch is a source whose messages have all timed out and are on their last attempt, so
// that each must run alone. Its value is the size of a batch.
type timedOutBatch int

func (n timedOutBatch) Parse([]byte) (engine.Batch, error)                              { return n, nil }
func (timedOutBatch) Settle(context.Context, []engine.Settlement, engine.Moment) []bool { return nil }
func (timedOutBatch) Answer() ([]byte, error)                                           { return nil, nil }

func (n timedOutBatch) Open(context.Context, engine.Invocation) (deliveries []*engine.Input) {
	history := retry.History{Spent: retry.DefaultPolicy().Attempts - 1, Runs: []letter.Run{{Outcome: letter.OutcomeTimedOut}}}
	for i := range int(n) {
		deliveries = append(deliveries, &engine.Input{Index: i, History: history})
	}
	return deliveries
}

// The time for each message should not depend on the size of the batch.
func BenchmarkMessagesThatRunAlone(b *testing.B) {
	for _, size := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			var runs int
			e := engine.New(engine.Config{
				Settings: settings.Consumer{Handling: settings.Handling{Retry: retry.DefaultPolicy(), Timeout: time.Minute, Concurrency: 1}},
				Handler:  func(context.Context, engine.Call) error { runs++; return nil },
				Sources:  []engine.Source{timedOutBatch(size)},
				Now:      time.Now, Log: slog.New(slog.DiscardHandler), Metrics: io.Discard,
			})
			for b.Loop() {
				_, err := e.Invoke(b.Context(), nil, nil)
				require.NoError(b, err)
			}
			require.Equal(b, size*b.N, runs)
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(runs), "ns/message")
		})
	}
}
