package sidingcdk_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const (
	fanOutStream = "arn:aws:kinesis:us-east-1:123456789012:stream/events"
	fanOut       = fanOutStream + "/consumer/siding:1764547200"
	usersStream  = "arn:aws:dynamodb:us-east-1:123456789012:table/users/stream/2026-12-01T00:00:00.000"
)

// The whole of each mapping is compared, so each gives up only by age, and to the failure bucket.
func TestStreamMappings(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "streams")
	table := s.named(t, typeTable, "siding-streams-orders-table")
	assert.JSONEq(t, `{"StreamViewType": "NEW_AND_OLD_IMAGES"}`, toJSON(t, table.Properties["StreamSpecification"]))
	const earliest = `"StartingPosition": "TRIM_HORIZON", "MaximumRecordAgeInSeconds": `
	for name, want := range map[string][2]string{
		"clicks": {s.arn("kinesis", "stream/siding-streams-clicks"), earliest + "129600"},
		"fanned": {fanOut, `"StartingPosition": "AT_TIMESTAMP", "StartingPositionTimestamp": 1796083200, "MaximumRecordAgeInSeconds": 64800`},
		"audit":  {table.id + ".StreamArn", earliest + "64800"},
		"users":  {usersStream, earliest + "64800"},
	} {
		function := "siding-streams-" + name
		mapping := only(t, s.where(typeMapping, "EventSourceArn", want[0]))
		assert.JSONEq(t, fmt.Sprintf(`{"FunctionName": %q, "EventSourceArn": %q, %s, "BatchSize": 100, "MaximumRetryAttempts": -1,
			"BisectBatchOnFunctionError": true, "FunctionResponseTypes": ["ReportBatchItemFailures"], "MetricsConfig": {"Metrics": ["EventCount"]},
			"DestinationConfig": {"OnFailure": {"Destination": "arn:aws:s3:::failures"}}}`, function, want[0], want[1]), toJSON(t, mapping.Properties))
		assert.Contains(t, mapping.DependsOn, s.policyResource(t, function).id)
		assert.EqualValues(t, 900_000, s.named(t, typeAlarm, function+"-iterator-age").Properties["Threshold"])
		assert.Contains(t, toJSON(t, s.named(t, typeAlarm, function+"-skipped").Properties), mapping.id)
	}
}

func TestTheStageCreatesItsKinesisStreamsEncrypted(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "streams")
	for name, want := range map[string]string{
		"siding-streams-clicks": `"ShardCount": 2, "StreamModeDetails": {"StreamMode": "PROVISIONED"}, "RetentionPeriodHours": 48`,
		"siding-streams-orders": `"StreamModeDetails": {"StreamMode": "ON_DEMAND"}, "RetentionPeriodHours": 24`,
	} {
		stream := only(t, s.where(typeStream, "Name", name))
		assert.JSONEq(t, fmt.Sprintf(`{"Name": %q, %s, "StreamEncryption": {"EncryptionType": "KMS", "KeyId": "alias/aws/kinesis"}}`, name, want), toJSON(t, stream.Properties))
	}
}

func TestARoleReachesOnlyItsOwnStream(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "streams")
	clicks := s.arn("kinesis", "stream/siding-streams-clicks")
	for r, allowed := range map[[2]string]string{
		{"kinesis:GetRecords", clicks}:                     "clicks",
		{"kinesis:PutRecords", clicks}:                     "orders",
		{"kinesis:ListShards", fanOutStream}:               "fanned",
		{"kinesis:SubscribeToShard", fanOut}:               "fanned",
		{"dynamodb:GetRecords", usersStream}:               "users",
		{"s3:PutObject", "arn:aws:s3:::failures/aws/a"}:    "clicks fanned orders audit users",
		{"s3:GetObject", "arn:aws:s3:::failures/aws/a"}:    "",
		{"s3:PutObject", "arn:aws:s3:::archive/letters/a"}: "",
	} {
		for _, c := range s.plan.Consumers {
			assert.Equal(t, strings.Contains(allowed, c.Name), s.policyOf(t, c.Function.Name).allows(request{r[0], r[1], nil}), "%s: %v", c.Name, r)
		}
	}
}
