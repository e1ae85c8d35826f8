package conformance_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/sivchari/kumo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/emulate/dynamo"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// limitedKumo opens a table as the local stack has it: in kumo, behind DynamoDB's limits.
func limitedKumo(t *testing.T, limits dynamo.Limits, now func() time.Time) (ledger.DynamoDB, *dynamo.Throughput) {
	t.Helper()
	emulator := kumo.NewServer()
	t.Cleanup(emulator.Close)
	proxy := dynamo.NewProxy(testtool.Forward(t, emulator.URL), limits, now)
	table := createTable(t, testtool.Serve(t, proxy.ServeHTTP))
	return table, proxy.AddTable(table.Name, dynamo.Schema{PartitionKey: settings.LedgerPartitionKey, SortKey: settings.LedgerSortKey})
}

func testSizes(t *testing.T, table ledger.Table) {
	const names = len("pk") + len("sk") + len("data")
	for _, c := range []struct {
		partition, sort, data int
		valid                 bool
	}{
		{2048, 1024, 1, true}, {2049, 1, 1, false}, {1, 1025, 1, false}, {1, 0, 1, false},
		{1, 1, 400<<10 - names - 2, true}, {1, 1, 400<<10 - names - 1, false},
	} {
		row := ledger.Row{Key: ledger.Key{Partition: strings.Repeat("p", c.partition), Sort: strings.Repeat("s", c.sort)}, Data: strings.Repeat("d", c.data)}
		assert.Equal(t, c.valid, table.Put(t.Context(), []ledger.Row{row}) == nil, "put %v", c)
		if !c.valid {
			assert.Error(t, table.Advance(t.Context(), row), "advance %v", c)
		}
	}
	_, err := table.Get(t.Context(), []ledger.Key{{Partition: "p", Sort: strings.Repeat("s", 1025)}})
	assert.Error(t, err)
}

func rowsIn(partition string, n int) (rows []ledger.Row, keys []ledger.Key) {
	for i := range n {
		keys = append(keys, ledger.Key{Partition: partition, Sort: fmt.Sprintf("%05d", i)})
		rows = append(rows, ledger.Row{Key: keys[i], Data: "{}"})
	}
	return rows, keys
}

func TestThrottledRequestsAreAnsweredAsDynamoDBDoes(t *testing.T) {
	frozen := time.Now()
	table, _ := limitedKumo(t, dynamo.Limits{WriteUnits: 4, ReadUnits: 4}, func() time.Time { return frozen })
	ctx, api := t.Context(), dynamodb.New(table.API.Options(), func(o *dynamodb.Options) { o.Retryer = aws.NopRetryer{} })
	text := func(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }
	var writes []types.WriteRequest
	reads := types.KeysAndAttributes{ConsistentRead: aws.Bool(true)}
	for i := range 3 { // an item costs 2 write units
		writes = append(writes, types.WriteRequest{PutRequest: &types.PutRequest{Item: map[string]types.AttributeValue{
			"pk": text("hot"), "sk": text(fmt.Sprint(i)), "data": text(strings.Repeat("x", 1024)),
		}}})
	}
	for i := range 5 {
		reads.Keys = append(reads.Keys, map[string]types.AttributeValue{"pk": text("hot"), "sk": text(fmt.Sprint(i))})
	}
	throttled := new(*types.ProvisionedThroughputExceededException)

	written, err := api.BatchWriteItem(ctx, &dynamodb.BatchWriteItemInput{RequestItems: map[string][]types.WriteRequest{table.Name: writes}})
	require.NoError(t, err)
	assert.Equal(t, writes[2:], written.UnprocessedItems[table.Name])
	_, err = api.BatchWriteItem(ctx, &dynamodb.BatchWriteItemInput{RequestItems: written.UnprocessedItems})
	require.ErrorAs(t, err, throttled)

	read, err := api.BatchGetItem(ctx, &dynamodb.BatchGetItemInput{RequestItems: map[string]types.KeysAndAttributes{table.Name: reads}})
	require.NoError(t, err)
	assert.Len(t, read.Responses[table.Name], 2)
	assert.Equal(t, types.KeysAndAttributes{ConsistentRead: aws.Bool(true), Keys: reads.Keys[4:]}, read.UnprocessedKeys[table.Name])

	table.API = api
	require.ErrorAs(t, table.Advance(ctx, ledger.Row{Key: ledger.Key{Partition: "hot", Sort: "s"}, Serial: 1}), throttled)
	require.NoError(t, table.Advance(ctx, ledger.Row{Key: ledger.Key{Partition: "other", Sort: "s"}, Serial: 1, Data: strings.Repeat("x", 16<<10)}))
	assert.Len(t, list(t, table, "other", 0), 1)
	_, err = table.List(ctx, "other", 0)
	require.ErrorAs(t, err, throttled, "the first query used 5 units")
}

func TestLedgerRetriesWhatIsThrottled(t *testing.T) {
	table, throughput := limitedKumo(t, dynamo.Limits{WriteUnits: 20}, time.Now)
	rows, _ := rowsIn("hot", 2)
	rows[0].Data = strings.Repeat("x", 24<<10) // this alone uses more than the first second
	require.NoError(t, table.Put(t.Context(), rows))
	assert.Len(t, list(t, table, "hot", 0), 2)
	assert.Positive(t, throughput.Throttled()["hot"])
}

func TestMemstackWaitsForAPartitionKeysThroughput(t *testing.T) {
	stage := memstack.NewStage(&plan.Plan{}, memstack.Options{Output: io.Discard})
	rows, keys := rowsIn("hot", 6000)
	start := stage.Now()
	require.NoError(t, stage.Deps.Table.Put(t.Context(), rows[:1000]))
	assert.Empty(t, stage.Throttled())
	require.NoError(t, stage.Deps.Table.Put(t.Context(), rows[1000:]))
	assert.WithinDuration(t, start.Add(5*time.Second), stage.Now(), 50*time.Millisecond)
	got, err := stage.Deps.Table.Get(t.Context(), keys)
	require.NoError(t, err)
	assert.Len(t, got, len(rows))
	assert.WithinDuration(t, start.Add(6*time.Second), stage.Now(), 50*time.Millisecond)
	assert.Positive(t, stage.Throttled()["hot"])
}

func TestManyRecordsAreReadWithoutThrottlingTheUnshardedKey(t *testing.T) {
	for _, firstRelease := range []int{0, 10, 500} {
		stage := memstack.NewStage(&plan.Plan{}, memstack.Options{Output: io.Discard})
		old, _ := rowsIn("c#status", firstRelease)
		for i := range old {
			old[i].Data = `{"version":1,"log":[{"action":"discard"}]}`
		}
		require.NoError(t, stage.Deps.Table.Put(t.Context(), old))
		for _, wanted := range []int{1, 100, 10_000} {
			failures := map[string]ledger.Failure{}
			for i := range wanted {
				failures[fmt.Sprintf("%05d", i)] = ledger.Failure{}
			}
			records, err := ledger.Ledger{Table: stage.Deps.Table, Consumer: "c"}.Records(t.Context(), failures)
			require.NoError(t, err)
			assert.Len(t, records, min(wanted, firstRelease))
		}
		assert.Empty(t, stage.Throttled())
	}
}
