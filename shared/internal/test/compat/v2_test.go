package compat

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/plan"
)

// v2 holds what came with envelope version 2: packed envelopes, sharded rows, the brake and tallies.
var v2 = os.DirFS("testdata/v2")

func TestV2Documents(t *testing.T) {
	spills := handoff.Spills{Consumer: "kafka"}
	line := linesOf(t, v2, "retry-queue.jsonl")[0]
	envelope, err := spills.OpenEnvelope(t.Context(), line)
	require.NoError(t, err)
	assertWhole(t, line, envelope)
	assert.Len(t, envelope.Records(), 3)
	assert.Equal(t, 90*time.Second, envelope.History.OutageWaits)

	line = linesOf(t, v2, "dlq.jsonl")[0]
	l, err := spills.OpenLetter(t.Context(), line)
	require.NoError(t, err)
	assertWhole(t, line, l)
	assert.Contains(t, l.Cause, "in main.handle: ")
}

func TestV2LedgerRows(t *testing.T) {
	const id = "dffca816-orders-0-2"
	stage, ctx := memstack.NewStage(&plan.Plan{}, memstack.Options{Output: io.Discard}), t.Context()
	l := ledger.Ledger{Table: stage.Deps.Table, Consumer: "kafka"}
	rows := putRows(t, stage, linesOf(t, v2, "ledger.jsonl"))
	require.Len(t, rows, 8)
	all, err := l.AllRecords(ctx)
	require.NoError(t, err)
	records, err := l.Records(ctx, map[string]ledger.Failure{id: {}})
	require.NoError(t, err)
	require.Equal(t, all, records)

	for _, r := range rows {
		switch stored := string(r.Data); {
		case r.PK == "kafka#brake":
			brake, err := l.Brake(ctx)
			require.NoError(t, err)
			since := time.Date(2027, 1, 1, 5, 0, 0, 0, time.UTC)
			assert.WithinDuration(t, since, brake.FailingSince, time.Microsecond)
			c := brake.Causes["5f0c1b7e22"]
			assert.Equal(t, []any{"the database is down", retry.Declared, since, since.Add(time.Hour)}, []any{c.Text, c.Kind, c.Since, c.Until})
		case r.PK == "kafka#delivery#packed":
			found, err := l.Deliveries(ctx, []string{"packed"})
			require.NoError(t, err)
			assertWhole(t, stored, found["packed"])
		case r.PK == "kafka#holds#orders-0":
			locks, err := l.LockedKeys(ctx, "orders-0", nil)
			require.NoError(t, err)
			assertWhole(t, stored, locks[r.SK])
		case strings.HasPrefix(r.PK, "kafka#tally#"):
			followers, err := l.Followers(ctx, "orders-0")
			require.NoError(t, err)
			assert.Equal(t, 1, followers, "of two, one is finished")
		case r.PK == "kafka#status":
			assert.NotContains(t, all, r.SK, "the fence is no message's status")
		case strings.HasSuffix(r.PK, "#status"):
			assertWhole(t, stored, map[string]any{"claim": records[id].Claim, "log": records[id].Log})
		case strings.HasSuffix(r.PK, "#outcomes"):
			outcome, _ := records[id].Outcome(1)
			assertWhole(t, stored, outcome)
		case strings.HasSuffix(r.PK, "#places"):
			// The former index only named objects, which the summaries now do.
		default:
			t.Errorf("nothing reads the row %s", r.PK)
		}
	}
}
