package search

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// pagedTable answers a query of a whole partition in DynamoDB's pages of 1 MB.
// The emulator would sort the whole table for each.
type pagedTable struct {
	ledger.Table
	rows map[string][]ledger.Row
}

func (t *pagedTable) Put(_ context.Context, rows []ledger.Row) error {
	t.rows[rows[0].Partition] = append(t.rows[rows[0].Partition], rows...)
	return nil
}

func (t *pagedTable) Advance(ctx context.Context, row ledger.Row) error {
	return t.Put(ctx, []ledger.Row{row})
}

func (t *pagedTable) resolve(b *testing.B, l letter.Letter) {
	consumerLedger, at := ledger.Ledger{Table: t, Consumer: l.Consumer}, l.FailedAt.Add(time.Hour)
	record := ledger.ReplayRecord{Claim: ledger.Claim{Replay: 1, Run: rand.Text(), Sent: true, Until: at.AddDate(0, 0, 14)}}.
		With(ledger.Action{Kind: ledger.ActionReplay, By: "arn:aws:sts::123456789012:assumed-role/siding-operator/on-call", At: at, Replay: 1})
	require.NoError(b, consumerLedger.SaveRecord(b.Context(), l.ID, &record))
	require.NoError(b, consumerLedger.SaveOutcome(b.Context(), ledger.Outcome{ID: l.ID, Replay: 1, Ending: ledger.Handled, At: at}))
}

func (t *pagedTable) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	type item map[string]struct{ S string }
	var in struct {
		ExpressionAttributeValues, ExclusiveStartKey item
		Limit                                        int
	}
	if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var out struct {
		Items            []item
		LastEvaluatedKey item `json:",omitempty"`
	}
	rows := t.rows[in.ExpressionAttributeValues[":partition"].S]
	next, _ := strconv.Atoi(in.ExclusiveStartKey["next"].S) // the first page has none
	for size := 0; next < len(rows) && size < 1<<20 && len(out.Items) < in.Limit; next++ {
		row := rows[next]
		out.Items = append(out.Items, item{settings.LedgerPartitionKey: {row.Partition}, settings.LedgerSortKey: {row.Sort}, "data": {row.Data}})
		size += len(row.Partition) + len(row.Sort) + len(row.Data)
	}
	if next < len(rows) {
		out.LastEvaluatedKey = item{"next": {strconv.Itoa(next)}}
	}
	_ = json.NewEncoder(w).Encode(out) // the client will ask again
}
