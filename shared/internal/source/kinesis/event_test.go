package kinesis_test

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/siding-dlq/siding/shared/internal/source/kinesis"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/message"
)

const arn = "arn:aws:kinesis:us-east-1:000000000000:stream/clicks"

// eventOf returns an event of records that have the given fields in their kinesis objects.
func eventOf(fields ...string) []byte {
	for i, f := range fields {
		fields[i] = `{"eventSource":"aws:kinesis","eventID":"shardId-000000000007:1","eventSourceARN":"` + arn + `","kinesis":{` + f + "}}"
	}
	return []byte(`{"Records":[` + strings.Join(fields, ",") + "]}")
}

func record(sequence string, data []byte) string {
	return fmt.Sprintf(`"partitionKey":"outer","sequenceNumber":%q,"data":%q`, sequence, base64.StdEncoding.EncodeToString(data))
}

// aggregate packs bodies, each of which starts with the digit of its key's index.
func aggregate(keys []string, bodies ...string) []byte {
	var packed []byte
	for _, body := range bodies {
		inner := protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), uint64(body[0]-'0'))
		inner = protowire.AppendString(protowire.AppendTag(inner, 3, protowire.BytesType), body)
		inner = protowire.AppendString(protowire.AppendTag(inner, 4, protowire.BytesType), "a tag")
		packed = protowire.AppendBytes(protowire.AppendTag(packed, 3, protowire.BytesType), inner)
	}
	for _, key := range keys {
		packed = protowire.AppendString(protowire.AppendTag(packed, 1, protowire.BytesType), key)
	}
	sum := md5.Sum(packed)
	return slices.Concat([]byte{0xf3, 0x89, 0x9a, 0xc2}, packed, sum[:])
}

// summary lists each message's ID without the stream's hash, its key and its body.
func summary(t *testing.T, event []byte) (lines []string) {
	t.Helper()
	messages, err := kinesis.Kind{}.Messages(event)
	require.NoError(t, err)
	for _, m := range messages {
		lines = append(lines, fmt.Sprintf("%s %s %s", m.ID[9:], m.Key, m.Body))
	}
	return lines
}

func TestTheSampleOfAWSLambdaGo(t *testing.T) {
	sample := testtool.LambdaSample(t, "kinesis-event.json")
	var theirs events.KinesisEvent
	require.NoError(t, json.Unmarshal(sample, &theirs))
	ours, err := kinesis.Kind{}.Messages(sample)
	require.NoError(t, err)
	require.Len(t, ours, 2)
	for i, r := range theirs.Records {
		m := ours[i]
		assert.Equal(t, []string{string(r.Kinesis.Data), r.Kinesis.PartitionKey, r.EventID, r.EventSourceArn},
			[]string{m.Body, m.Key, m.Origin.Stream.Shard + ":" + m.Origin.Stream.Sequence, m.Origin.ARN})
		assert.WithinDuration(t, r.Kinesis.ApproximateArrivalTimestamp.Time, m.Origin.SentAt, 1e6)
	}
}

func TestAggregates(t *testing.T) {
	packed := aggregate([]string{"甲", "b"}, "1x", "0y", "1z")
	assert.Equal(t, []string{"7-10-1 b 1x", "7-10-2 甲 0y", "7-10-3 b 1z", "7-11 outer plain"}, summary(t, eventOf(record("10", packed), record("11", []byte("plain")))))
	assert.Equal(t, []string{"7-10 outer x", "7-10-2 outer y"}, summary(t, eventOf(record("10", []byte("x")), record("10", []byte("y")))), "unpacked by Lambda")

	for name, data := range map[string][]byte{
		"wrong checksum": append(slices.Clone(packed), 0), "no such key": aggregate([]string{"a"}, "1x"), "no records": aggregate([]string{"a"}),
	} {
		assert.Equal(t, []string{"7-10 outer " + string(data)}, summary(t, eventOf(record("10", data))), name)
	}
}

func TestAKeyMayBeMissing(t *testing.T) {
	assert.Equal(t, []string{"7-1  x", "7-2  x"}, summary(t, eventOf(`"sequenceNumber":"1","data":"eA=="`, `"sequenceNumber":"2","data":"eA==","partitionKey":null`)))
}

func TestDataThatCannotBeDecodedFailsOnlyItsRecord(t *testing.T) {
	records, err := kinesis.ParseEvent(eventOf(`"sequenceNumber":"1","data":"%"`, record("2", nil)))
	require.NoError(t, err)
	require.Error(t, records[0].Damage)
	assert.Equal(t, "%", records[0].Message.Body)
	assert.NoError(t, records[1].Damage)
}

func TestFanOutKeepsARecordsID(t *testing.T) {
	at := message.StreamOrigin{Shard: "shardId-000000000000", Sequence: "5"}
	assert.Equal(t, kinesis.ID(arn, at), kinesis.ID(arn+"/consumer/siding:1764547200", at))
}

// Whatever is read survives the archive and an export unchanged.
func FuzzParseEvent(f *testing.F) {
	f.Add(`"approximateArrivalTimestamp":1480641523.477`, aggregate([]string{"a"}, "0x", "0"+string(aggregate([]string{"b"}, "0y"))))
	f.Add(`"approximateArrivalTimestamp":1e99,"partitionKey":7`, []byte("\xff"))
	f.Fuzz(func(t *testing.T, more string, data []byte) {
		if len(data) > 4+md5.Size && data[0] == 0xf3 { // so that what is inside an aggregate gets read
			sum := md5.Sum(data[4 : len(data)-md5.Size])
			data = slices.Concat(data[:len(data)-md5.Size], sum[:])
		}
		messages, _ := kinesis.Kind{}.Messages(eventOf(record("0042", data) + "," + more))
		for _, m := range messages {
			stored, err := m.MarshalJSON()
			require.NoError(t, err)
			var archived message.Message
			require.NoError(t, archived.UnmarshalJSON(stored))
			event, err := kinesis.Kind{}.EventOf(archived)
			require.NoError(t, err)
			again, err := kinesis.Kind{}.Messages(event)
			require.NoError(t, err)
			require.Equal(t, []message.Message{m}, again)
		}
	})
}
