package brake_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/brake"
	"github.com/siding-dlq/siding/shared/internal/emulate/dynamo"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// The processes start to fail within one second, and each then runs five messages a second, one at a time.
func TestAThousandProcessesStayUnderTheLimitsOfOneKey(t *testing.T) {
	const processes, runs = 1000, 20
	for name, c := range map[string]struct {
		kind            retry.Kind
		percent, causes int
	}{
		"everything fails":      {retry.Other, 100, 1},
		"a dependency is down":  {retry.NotServed, 100, 1},
		"three in ten fail":     {retry.Other, 30, 1},
		"a dependency is flaky": {retry.InDoubt, 30, 1},
		"many hosts are down":   {retry.NotServed, 100, 1000},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, err := plan.Parse("test", "test.yaml", []byte("consumers: {c: {handler: ./c}}"))
				require.NoError(t, err)
				stage := memstack.NewStage(p, memstack.Options{
					Output: io.Discard, Now: time.Now, Latency: 10 * time.Millisecond, DiscardCalls: true,
					DynamoDBLimits: dynamo.Limits{WriteUnits: 1000, ReadUnits: 3000},
				})
				var reads, writes atomic.Int64
				stage.Fault = func(call memstack.Call) fakesqs.Fault {
					map[bool]*atomic.Int64{true: &reads, false: &writes}[call.Action == "Get"].Add(1)
					return fakesqs.Fault{}
				}
				rows := ledger.Ledger{Table: stage.Deps.Table, Consumer: "c"}
				var all sync.WaitGroup
				for process := range processes {
					all.Go(func() {
						ctx, random := memstack.NewProcess().Own(t.Context()), rand.New(rand.NewPCG(22, uint64(process)))
						b := brake.New(settings.Consumer{Handling: settings.DefaultHandling()}, rows, time.Now, random.Float64)
						time.Sleep(time.Duration(process) * time.Second / processes)
						for run := range runs {
							b.Begin()
							began := time.Now()
							time.Sleep(200 * time.Millisecond)
							if random.IntN(100) >= c.percent {
								b.Observe(ctx, began.UnixNano(), nil)
							} else {
								m := brake.Message{ID: fmt.Sprint(process, " ", run), Cause: fmt.Sprint("cause ", process%c.causes), Kind: c.kind, FirstFailed: began, FailedAt: time.Now(), IsFirst: true}
								b.Observe(ctx, 0, []brake.Message{m})
								b.Note(m, retry.Fate{Action: retry.Wait, Held: true, Until: time.Now().Add(3 * time.Second)})
							}
							_ = b.Save(ctx) // a throttle is counted below
						}
					})
				}
				all.Wait()
				t.Logf("%d reads and %d writes", reads.Load(), writes.Load())
				assert.Empty(t, stage.Throttled())
				row, err := rows.Brake(t.Context())
				require.NoError(t, err)
				if c.percent == 100 {
					assert.NotZero(t, row.FailingSince)
				}
			})
		})
	}
}
