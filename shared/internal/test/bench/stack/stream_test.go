package stack

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/stretchr/testify/require"
)

// BenchmarkStreamHealthyBesideFailing has the traffic of Kafka's, on Kinesis and on DynamoDB.
func BenchmarkStreamHealthyBesideFailing(b *testing.B) {
	for name, c := range map[string]struct {
		settings string
		open     func(*stage) (put func(key, body string))
	}{
		"kinesis": {"handler: ./functions/drill, kinesis: {shards: 2}", openKinesis},
		"dynamodb": {"handler: ./shared/internal/test/bench/stack/testdata/changes, " +
			"dynamodb: {stream: 'arn:aws:dynamodb:us-east-1:000000000000:table/drills/stream/2026-12-01T00:00:00.000'}", openTable},
	} {
		seconds := func(b *testing.B, poison, holdRetries bool) float64 {
			s := start(b, c.settings)
			defer s.close()
			put := c.open(s)
			s.holdRetries = holdRetries
			run := func(name string, n int, poison bool) float64 {
				bodies, healthy := drills(name, n, 10, poison)
				return s.drain(healthy, func() {
					for i, body := range bodies {
						put(keyOf(i, poison), body)
					}
				})
			}
			run("warm-up", 2*kafkaBatch, false)
			return run("m", sized(kafkaRecords), poison)
		}
		b.Run(name, func(b *testing.B) {
			var clean, mixed, held []float64
			for b.Loop() {
				clean, mixed, held = append(clean, seconds(b, false, false)), append(mixed, seconds(b, true, false)), append(held, seconds(b, true, true))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(clean), "none-failing-s")
			b.ReportMetric(median(mixed), "tenth-failing-s")
			b.ReportMetric(median(mixed)/median(clean), "ratio")
			b.ReportMetric(median(held)/median(clean), "ratio-retries-held")
		})
	}
}

// keyOf gives each failing drill a key of its own.
func keyOf(i int, poison bool) string {
	if poison && i%10 == 0 {
		return fmt.Sprint("failing-", i)
	}
	return fmt.Sprint("key-", i%kafkaKeys)
}

func openKinesis(s *stage) func(key, body string) {
	client := kinesis.NewFromConfig(s.Config())
	return func(key, body string) {
		_, err := client.PutRecord(s.b.Context(), &kinesis.PutRecordInput{StreamName: &s.consumer.Stream.Name, PartitionKey: &key, Data: []byte(body)})
		require.NoError(s.b, err)
	}
}

func openTable(s *stage) func(key, body string) {
	client, table, key := dynamodb.NewFromConfig(s.Config()), new("drills"), new("pk")
	_, err := client.CreateTable(s.b.Context(), &dynamodb.CreateTableInput{
		TableName: table, BillingMode: types.BillingModePayPerRequest, KeySchema: []types.KeySchemaElement{{AttributeName: key, KeyType: types.KeyTypeHash}},
		AttributeDefinitions: []types.AttributeDefinition{{AttributeName: key, AttributeType: types.ScalarAttributeTypeS}},
	})
	require.NoError(s.b, err)
	return func(key, body string) {
		drill := map[string]any{"pk": key}
		require.NoError(s.b, json.Unmarshal([]byte(body), &drill))
		item, err := attributevalue.MarshalMap(drill)
		require.NoError(s.b, err)
		_, err = client.PutItem(s.b.Context(), &dynamodb.PutItemInput{TableName: table, Item: item})
		require.NoError(s.b, err)
	}
}
