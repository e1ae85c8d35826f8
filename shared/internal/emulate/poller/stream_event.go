package poller

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/siding-dlq/siding/shared/internal/emulate/dynamo"
	"github.com/siding-dlq/siding/shared/message"
)

// StreamRecord is a Kinesis or DynamoDB record. A Kinesis record has Data and usually a Key. A DynamoDB record has a Change.
type StreamRecord struct {
	Sequence string
	Arrived  time.Time
	Key      string
	Data     []byte
	Change   dynamo.Change
}

// The records that Lambda builds share no type with the consumer's parser, so that a mistake in either shows up in tests.
type (
	kinesisRecord struct {
		Kinesis      kinesisData `json:"kinesis"`
		EventSource  string      `json:"eventSource"`
		EventVersion string      `json:"eventVersion"`
		EventID      string      `json:"eventID"`
		EventName    string      `json:"eventName"`
		ARN          string      `json:"eventSourceARN"`
	}
	kinesisData struct {
		Version  string  `json:"kinesisSchemaVersion"`
		Key      string  `json:"partitionKey,omitempty"`
		Sequence string  `json:"sequenceNumber"`
		Data     []byte  `json:"data"`
		Arrived  float64 `json:"approximateArrivalTimestamp"`
	}
	changeRecord struct {
		EventID      string            `json:"eventID"`
		EventName    string            `json:"eventName"`
		EventVersion string            `json:"eventVersion"`
		EventSource  string            `json:"eventSource"`
		DynamoDB     changeData        `json:"dynamodb"`
		UserIdentity map[string]string `json:"userIdentity,omitempty"`
		ARN          string            `json:"eventSourceARN"`
	}
	changeData struct {
		ApproximateCreationDateTime int64
		Keys                        json.RawMessage
		NewImage, OldImage          json.RawMessage `json:",omitempty"`
		SequenceNumber              string
		SizeBytes                   int
		StreamViewType              string
	}
)

// ChangeID returns the eventID of a DynamoDB record.
func ChangeID(sequence string) string { return digest(sequence) }

func digest(text string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text))) }

// event builds an event from as many of the records as fit in limit bytes. n is the number that fit.
func (p *Stream) event(shard string, records []StreamRecord, limit int) (event []byte, n int) {
	return recordsEvent(records, func(r StreamRecord) []byte { return encode(p.eventRecord(shard, r)) }, limit)
}

func (p *Stream) eventRecord(shard string, r StreamRecord) any {
	if p.Source == message.Kinesis {
		data := kinesisData{"1.0", r.Key, r.Sequence, append([]byte{}, r.Data...), float64(r.Arrived.UnixMilli()) / 1000}
		return kinesisRecord{data, "aws:kinesis", "1.0", shard + ":" + r.Sequence, "aws:kinesis:record", p.ARN}
	}
	c := r.Change
	data := changeData{r.Arrived.Unix(), c.Keys, c.NewImage, c.OldImage, r.Sequence, len(c.Keys) + len(c.NewImage) + len(c.OldImage), "NEW_AND_OLD_IMAGES"}
	record := changeRecord{EventID: ChangeID(r.Sequence), EventName: "MODIFY", EventVersion: "1.1", EventSource: "aws:dynamodb", DynamoDB: data, ARN: p.ARN}
	if c.NewImage == nil {
		record.EventName = "REMOVE"
	} else if c.OldImage == nil {
		record.EventName = "INSERT"
	}
	if c.Expired {
		record.UserIdentity = map[string]string{"type": "Service", "principalId": "dynamodb.amazonaws.com"}
	}
	return record
}

// failureObject returns what Lambda writes to an S3 destination for records that it gives up on.
func (p *Stream) failureObject(shard string, records []StreamRecord, condition string, invocations int) (key string, object []byte) {
	const layout = "2006-01-02T15:04:05.000Z"
	first, last, now := records[0], records[len(records)-1], p.Now().UTC()
	payload, _ := p.event(shard, records, math.MaxInt)
	id, info := digest(p.UUID+first.Sequence), "DDBStreamBatchInfo"
	if p.Source == message.Kinesis {
		info = "KinesisBatchInfo"
	}
	return fmt.Sprintf("aws/lambda/%s/%s/%s-%s", p.UUID, shard, now.Format("2006/01/02/2006-01-02T15.04.05"), id), encode(map[string]any{
		"requestContext": map[string]any{"requestId": id, "functionArn": p.FunctionARN, "condition": condition, "approximateInvokeCount": invocations},
		"version":        "1.0", "timestamp": now.Format(layout), "payload": string(payload),
		info: map[string]any{
			"shardId": shard, "startSequenceNumber": first.Sequence, "endSequenceNumber": last.Sequence, "batchSize": len(records), "streamArn": p.ARN,
			"approximateArrivalOfFirstRecord": first.Arrived.UTC().Format(layout), "approximateArrivalOfLastRecord": last.Arrived.UTC().Format(layout),
		},
	})
}
