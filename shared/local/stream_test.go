package local_test

import (
	"regexp"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/plan"
)

func TestEveryKindOfWriteReachesATablesStream(t *testing.T) {
	t.Parallel()
	p, err := plan.Parse("test", "test.yaml", []byte(`consumers:
  orders: {handler: ./testdata/probe, table: {partition_key: id}}
  audit: {handler: ./testdata/changes, dynamodb: {table_of: orders}}`))
	require.NoError(t, err)
	p.Archiver.Package = "./testdata/probe"
	f := &fixture{}
	f.Stack, err = local.Start(t.Context(), local.Options{Plan: p, Logs: f})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, f.Close()) })

	ctx, client, name, key := t.Context(), dynamodb.NewFromConfig(f.config()), "siding-test-orders-table", row{"id": text("a")}
	item := func(n string) row { return row{"id": text("a"), "n": &types.AttributeValueMemberN{Value: n}} }
	done := func(_ any, err error) { require.NoError(t, err) }
	for range 2 { // the second changes nothing
		done(client.PutItem(ctx, &dynamodb.PutItemInput{TableName: &name, Item: item("1")}))
	}
	done(client.UpdateItem(ctx, &dynamodb.UpdateItemInput{TableName: &name, Key: key, UpdateExpression: new("SET n = :n"), ExpressionAttributeValues: row{":n": item("2")["n"]}}))
	require.NoError(t, f.SplitShards("audit"))
	done(client.BatchWriteItem(ctx, &dynamodb.BatchWriteItemInput{RequestItems: map[string][]types.WriteRequest{name: {{PutRequest: &types.PutRequest{Item: item("3")}}}}}))
	done(client.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: []types.TransactWriteItem{{Put: &types.Put{TableName: &name, Item: item("4")}}}}))
	done(client.DeleteItem(ctx, &dynamodb.DeleteItemInput{TableName: &name, Key: key}))

	want := []string{"a INSERT <nil> &{1}", "a MODIFY &{1} &{2}", "a MODIFY &{2} &{3}", "a MODIFY &{3} &{4}", "a REMOVE &{4} <nil>"}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.Equal(c, want, regexp.MustCompile(`a [A-Z]{6} .*`).FindAllString(f.logged(), -1))
	}, patience, tick)
}
