package conformance_test

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/emulate/dynamo"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// tables opens an empty table of each implementation. Kumo is the local stack's
// DynamoDB. Dynalite is an independent one, so that a mistake in kumo cannot hide ours.
var tables = map[string]func(*testing.T) ledger.Table{
	"memstack": func(*testing.T) ledger.Table {
		return memstack.NewStage(&plan.Plan{}, memstack.Options{Output: io.Discard}).Deps.Table
	},
	"kumo": func(t *testing.T) ledger.Table {
		table, _ := limitedKumo(t, dynamo.Limits{}, time.Now)
		return table
	},
	"dynalite": func(t *testing.T) ledger.Table {
		return createTable(t, startLite(t, "dynalite", "--createTableMs", "0", "--host", "127.0.0.1", "--port"))
	},
}

func TestTables(t *testing.T) {
	for name, open := range tables {
		t.Run(name, func(t *testing.T) {
			table := open(t)
			t.Run("put and get", func(t *testing.T) { testPutAndGet(t, table) })
			t.Run("large batches", func(t *testing.T) { testLargeBatches(t, table) })
			t.Run("advance and release", func(t *testing.T) { testAdvanceAndRelease(t, table) })
			t.Run("leases of time", func(t *testing.T) { testLeases(t, table) })
			t.Run("list", func(t *testing.T) { testList(t, table) })
			t.Run("sizes", func(t *testing.T) { testSizes(t, table) })
		})
	}
}

func testPutAndGet(t *testing.T, table ledger.Table) {
	ctx, key := t.Context(), ledger.Key{Partition: "c#rows", Sort: "é #1"}
	full := ledger.Row{Key: key, Data: `{"a":"<é>"}`, Serial: 1<<62 + 1, Expires: time.Date(2100, 1, 2, 3, 4, 5, 0, time.UTC)}
	// The second row shows that Put replaces a row whole, and does not merge.
	for _, row := range []ledger.Row{full, {Key: key, Data: "{}"}} {
		require.NoError(t, table.Put(ctx, []ledger.Row{row}))
		got, err := table.Get(ctx, []ledger.Key{key, {Partition: key.Partition, Sort: "missing"}})
		require.NoError(t, err)
		assert.Equal(t, map[ledger.Key]ledger.Row{key: row}, got)
	}
	require.NoError(t, table.Put(ctx, nil))
	got, err := table.Get(ctx, nil)
	require.NoError(t, err)
	assert.Empty(t, got)
}

func testLeases(t *testing.T, table ledger.Table) {
	l, zero := ledger.Ledger{Table: table, Consumer: "c"}, time.Date(2100, 1, 2, 3, 4, 5, 1000, time.UTC)
	at := func(seconds int) time.Time { return zero.Add(time.Duration(seconds) * time.Second) }
	const refused = -1
	for i, c := range []struct{ earliest, latest, start, since, until int }{
		{0, 60, 0, 0, 10},
		{5, 10, 10, 0, 20},
		{5, 19, refused, 0, 20},
		{20, 60, 20, 0, 30},
		{31, 60, 31, 31, 41},
	} {
		start, err := l.LeaseTime(t.Context(), 1, 10*time.Second, at(c.earliest), at(c.latest))
		if c.start == refused {
			require.ErrorIs(t, err, ledger.ErrConflict)
		} else {
			require.NoError(t, err)
			assert.Equal(t, at(c.start), start.UTC(), i)
		}
		rows, err := l.RateRows(t.Context(), 2)
		require.NoError(t, err)
		require.Len(t, rows, 1)
		assert.Equal(t, []time.Time{at(c.since), at(c.until)}, []time.Time{rows[0].Since, rows[0].Until.UTC()}, i)
	}
}

// testLargeBatches writes and reads more rows than DynamoDB takes in one call.
func testLargeBatches(t *testing.T, table ledger.Table) {
	l := ledger.Ledger{Table: table, Consumer: "c"}
	saved, ids := map[string]ledger.Delivery{}, []string{"never saved", "1", "1"}
	for i := range 130 {
		saved[fmt.Sprint(i)], ids = ledger.Delivery{Receives: i}, append(ids, fmt.Sprint(i))
	}
	require.NoError(t, l.SaveDeliveries(t.Context(), saved, time.Now()))
	got, err := l.Deliveries(t.Context(), ids)
	require.NoError(t, err)
	assert.Equal(t, saved, got)
}

// testAdvanceAndRelease checks the conditional writes that key locks rely on.
func testAdvanceAndRelease(t *testing.T, table ledger.Table) {
	ctx := t.Context()
	// Serials are microseconds, and these differ in length as text.
	const serial = 1_000_000_000_000_000
	at := func(serial int64, data string) ledger.Row {
		return ledger.Row{Key: ledger.Key{Partition: "c#holds#t-1", Sort: "k"}, Serial: serial, Data: data}
	}
	lock := at(serial, "b")
	require.NoError(t, table.Advance(ctx, at(serial-1, "a")))
	require.NoError(t, table.Advance(ctx, lock))
	require.NoError(t, table.Advance(ctx, lock), "the same write again")
	require.ErrorIs(t, table.Advance(ctx, at(serial, "other")), ledger.ErrConflict)
	require.ErrorIs(t, table.Advance(ctx, at(serial-1, "b")), ledger.ErrConflict)
	require.NoError(t, table.Release(ctx, lock.Key, serial-1))
	require.NoError(t, table.Release(ctx, lock.Key, serial+1))
	assert.Equal(t, []ledger.Row{lock}, list(t, table, lock.Partition, 0))
	for range 2 {
		require.NoError(t, table.Release(ctx, lock.Key, serial))
		assert.Empty(t, list(t, table, lock.Partition, 0))
	}
}

// testList reads more than the megabyte of one page, written out of order.
func testList(t *testing.T, table ledger.Table) {
	var rows []ledger.Row
	for i := range 60 {
		rows = append(rows, ledger.Row{Key: ledger.Key{Partition: "c#holds#t-20", Sort: fmt.Sprintf("%03d", 59-i)}, Data: strings.Repeat("x", 20<<10)})
	}
	require.NoError(t, table.Put(t.Context(), rows))
	slices.Reverse(rows)
	assert.True(t, slices.Equal(rows, list(t, table, "c#holds#t-20", 0)))
	assert.True(t, slices.Equal(rows[:25], list(t, table, "c#holds#t-20", 25)))
	assert.True(t, slices.Equal(rows[:55], list(t, table, "c#holds#t-20", 55)), "a limit on the second page")
	assert.Empty(t, list(t, table, "c#holds#t-2", 0), "a partition is not a prefix")
}

func list(t *testing.T, table ledger.Table, partition string, limit int) []ledger.Row {
	t.Helper()
	rows, err := table.List(t.Context(), partition, limit)
	require.NoError(t, err)
	return rows
}

func createTable(t *testing.T, endpoint string) ledger.DynamoDB {
	t.Helper()
	client := dynamodb.New(dynamodb.Options{Region: "us-east-1", BaseEndpoint: &endpoint, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")})
	// The name is new each time, because all kumo servers in a process share their tables.
	name, partitionKey, sortKey := aws.String(rand.Text()), aws.String(settings.LedgerPartitionKey), aws.String(settings.LedgerSortKey)
	_, err := client.CreateTable(t.Context(), &dynamodb.CreateTableInput{
		TableName: name, BillingMode: types.BillingModePayPerRequest,
		AttributeDefinitions: []types.AttributeDefinition{
			{AttributeName: partitionKey, AttributeType: types.ScalarAttributeTypeS}, {AttributeName: sortKey, AttributeType: types.ScalarAttributeTypeS},
		},
		KeySchema: []types.KeySchemaElement{{AttributeName: partitionKey, KeyType: types.KeyTypeHash}, {AttributeName: sortKey, KeyType: types.KeyTypeRange}},
	})
	require.NoError(t, err)
	waiter := dynamodb.NewTableExistsWaiter(client, func(o *dynamodb.TableExistsWaiterOptions) { o.MinDelay, o.MaxDelay = 10*time.Millisecond, time.Second })
	require.NoError(t, waiter.Wait(t.Context(), &dynamodb.DescribeTableInput{TableName: name}, time.Minute))
	return ledger.DynamoDB{API: client, Name: *name}
}

// startLite returns the URL of a dynalite or a kinesalite that runs until the test ends. Its port follows args.
func startLite(t *testing.T, name string, args ...string) string {
	t.Helper()
	program := testtool.Require(t, name)
	// It cannot choose a port, and another process may take ours first.
	for range 3 {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
		require.NoError(t, listener.Close())

		cmd := exec.CommandContext(t.Context(), program, append(args, port)...)
		cmd.Stderr = t.Output()
		output, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test's context kills it
		if line, _ := bufio.NewReader(output).ReadString('\n'); strings.Contains(line, "listening") {
			return "http://127.0.0.1:" + port
		}
	}
	require.FailNow(t, name+" did not start")
	return ""
}
