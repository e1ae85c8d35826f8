package settings

import (
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/message"
)

// Stream describes a consumer's Kinesis or DynamoDB stream.
type Stream struct {
	// Source is message.Kinesis or message.DynamoDB.
	Source message.Source `json:"source"`
	// ARN identifies what the mapping reads: the stream, or a Kinesis consumer for enhanced fan-out. It is empty in the
	// settings that the function itself gets.
	ARN string `json:"arn,omitempty"`
	// Ordered keeps each key's records in order through their retries.
	Ordered bool `json:"ordered,omitempty"`
	// MaxAge is the age at which Lambda gives up on a record, and writes it to the stage's failure bucket.
	MaxAge time.Duration `json:"max_age"`
	// Retention is the age at which the stream deletes a record, read or not.
	Retention time.Duration `json:"retention"`
}

// KinesisStreamOf returns a Kinesis stream's ARN, given the ARN of the stream or of one of its fan-out consumers.
func KinesisStreamOf(arn string) string {
	stream, _, _ := strings.Cut(arn, "/consumer/")
	return stream
}

// ResourceOf returns the part of an ARN after the account, such as stream/orders.
func ResourceOf(arn string) string {
	parts := strings.SplitN(arn, ":", 6)
	return parts[len(parts)-1]
}
