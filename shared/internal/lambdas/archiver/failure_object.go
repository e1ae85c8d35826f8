package archiver

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/foreign"
	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/internal/source/registry"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	conditionSize = "MaximumPayloadSizeExceeded"
	conditionAge  = "RecordAgeExceeded"
	// nearEventLimit is a little under Lambda's 6 MB, because Lambda's real events have fields that Siding's estimate leaves
	// out.
	nearEventLimit = 5_900_000
)

// failure is an object that Lambda wrote to a mapping's on-failure destination.
type failure struct {
	foreign.DestinationRecord
	Timestamp string
	// One of these three is set.
	KafkaBatchInfo                       *kafkaBatch
	KinesisBatchInfo, DDBStreamBatchInfo *shardBatch
	// Imported is how many of the records have already been sent as letters. Siding adds this field.
	Imported int `json:"sidingImported"`

	at       time.Time
	messages []message.Message
	// lost is set if Lambda saved only the records' positions. Its text says where to find the records. In that case each message
	// has only an ID and an origin.
	lost string
}

type kafkaBatch struct {
	EventSourceARN, BootstrapServers string
	// RecordsInfo is keyed by TOPIC-PARTITION.
	RecordsInfo map[string]struct{ FirstRecordOffset, LastRecordOffset json.Number }
}

type shardBatch struct{ StreamARN, ShardID, StartSequenceNumber, EndSequenceNumber string }

// parseFailure reads an object and its records. If the object has no timestamp, now is used. The error never quotes a record.
func parseFailure(data []byte, now time.Time) (f failure, err error) {
	object := struct {
		*failure
		Payload string
	}{failure: &f}
	if json.Unmarshal(data, &object) != nil || f.RequestContext.FunctionARN == "" {
		return f, errors.New("it is not a record of Lambda's on-failure destination")
	}
	// Use Lambda's timestamp, so that importing an object twice gives the same letters.
	if f.at, err = time.Parse(time.RFC3339, f.Timestamp); err != nil {
		f.at = now
	}
	if object.Payload == "" {
		f.messages, f.lost = f.pointers()
	} else if f.messages, err = registry.Messages([]byte(object.Payload)); err != nil && !errors.Is(err, source.ErrDamaged) {
		return f, fmt.Errorf("its payload cannot be read: %w", err)
	} else if f.KafkaBatchInfo != nil {
		f.messages = oversizeOf(f.messages)
	}
	if f.Imported < 0 || f.Imported >= len(f.messages) {
		return f, errors.New("it names no record that is left to import")
	}
	return f, nil
}

// oversizeOf returns the records that are too big for a Lambda event, or the whole batch if it finds none.
// The smaller records need no letter. Only the watcher skipped them; the consumer reads the topic separately.
func oversizeOf(batch []message.Message) (large []message.Message) {
	if len(batch) > 1 {
		for _, m := range batch {
			if event, _ := registry.EventOf(m); len(event) > nearEventLimit {
				large = append(large, m)
			}
		}
	}
	if len(large) == 0 {
		return batch
	}
	return large
}

// pointers is for an object that lists ranges of records without their contents. It returns a placeholder message for the first
// record of each range, and a text that says where to read the records.
func (f failure) pointers() (messages []message.Message, lost string) {
	var ranges []string
	add := func(o message.Origin, partition, first, last string) {
		place := fmt.Sprintf("%s from %s to %s", partition, first, cmp.Or(last, first))
		id := fmt.Sprintf("skipped-%.12x", sha256.Sum256([]byte(o.ARN+o.Kafka.BootstrapServers+place)))
		messages, ranges = append(messages, message.Message{ID: id, Origin: o}), append(ranges, place)
	}
	for kind, b := range map[message.Source]*shardBatch{message.Kinesis: f.KinesisBatchInfo, message.DynamoDB: f.DDBStreamBatchInfo} {
		if b != nil {
			at := message.StreamOrigin{Shard: b.ShardID, Sequence: b.StartSequenceNumber}
			add(message.Origin{Source: kind, ARN: b.StreamARN, Stream: at}, b.ShardID, b.StartSequenceNumber, b.EndSequenceNumber)
		}
	}
	if b := f.KafkaBatchInfo; b != nil {
		for _, name := range slices.Sorted(maps.Keys(b.RecordsInfo)) {
			o, offsets, hyphen := message.Origin{Source: message.Kafka, ARN: b.EventSourceARN}, b.RecordsInfo[name], strings.LastIndexByte(name, '-')
			partition, _ := strconv.ParseInt(name[hyphen+1:], 10, 32) // if this fails, the returned text still has the raw name
			o.Kafka.Topic, o.Kafka.Partition, o.Kafka.BootstrapServers = name[:max(hyphen, 0)], int32(partition), b.BootstrapServers
			o.Kafka.Offset, _ = offsets.FirstRecordOffset.Int64()
			add(o, name, offsets.FirstRecordOffset.String(), offsets.LastRecordOffset.String())
		}
	}
	return messages, "Lambda saved only where the records are, so read them there before they expire: " + strings.Join(ranges, ", ")
}

// isWatchersOwn reports whether the object records a failure of the watcher's own function. The consumers are not affected by
// such a failure.
func (f failure) isWatchersOwn() bool {
	return f.KafkaBatchInfo != nil && strings.HasPrefix(f.RequestContext.Condition, "Retr") // RetryAttemptsExhausted or RetriesExhausted
}

// isFor reports whether consumer c missed the records. Records from the watcher's mapping were missed by every watched consumer
// of the topic.
func (f failure) isFor(c settings.DeployedConsumer) bool {
	_, function, _ := strings.Cut(f.RequestContext.FunctionARN, ":function:")
	if function, _, _ = strings.Cut(function, ":"); function == c.Function {
		return !c.Adopted
	}
	o := f.messages[0].Origin
	if !c.Watched || c.Kafka.Topic != o.Kafka.Topic {
		return false
	}
	if c.Kafka.ClusterARN != "" {
		return c.Kafka.ClusterARN == o.ARN
	}
	return slices.Equal(slices.Sorted(slices.Values(c.Kafka.Brokers)), slices.Sorted(strings.SplitSeq(o.Kafka.BootstrapServers, ",")))
}

// letters returns a consumer's letters for some of the records. Their reason is Redriven, so that if the consumer also
// dead-lettered a record, the consumer's letter is the one shown.
func (f failure) letters(consumer string, messages []message.Message) []letter.Letter {
	var text string
	switch condition := f.RequestContext.Condition; condition {
	case conditionSize:
		text = "Lambda skipped the record, which is too large for an event"
	case conditionAge:
		text = "Lambda gave up on the record for its age, and it may or may not have run"
	default:
		text = fmt.Sprintf("Lambda gave up on the record with %.60s, and it may or may not have run", condition)
	}
	why := letter.NewFailure(text, "lambda", "")
	letters := make([]letter.Letter, len(messages))
	for i, m := range messages {
		letters[i] = letter.New(consumer, m, letter.Redriven, why, f.at)
		letters[i].MessageLost = f.lost
	}
	return letters
}

// withImported returns the object's JSON with Imported set to n. It only appends the field, because the decoder uses the last
// of any duplicate fields.
func withImported(data []byte, n int) []byte {
	return fmt.Appendf(slices.Clip(data[:bytes.LastIndexByte(data, '}')]), `,"sidingImported":%d}`, n)
}
