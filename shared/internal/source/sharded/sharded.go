// Package sharded holds the code that Kinesis and DynamoDB Streams share. In both, an event is one list of records from one
// shard, and a key moves to another shard when shards split, merge or roll over. If a response reports failures, Lambda resends
// every record from the lowest reported sequence number onwards.
package sharded

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/internal/source/stream"
	"github.com/siding-dlq/siding/shared/internal/wire"
	"github.com/siding-dlq/siding/shared/settings"
)

// LockScope is the scope of all a consumer's key locks. Locks cannot be scoped to a shard, because keys move between shards.
const LockScope = "stream"

// New implements source.Kind.New for a kind with the given parser.
func New(kind source.Kind, parse func([]byte) ([]*stream.Record, error), s settings.Consumer, deps source.Deps) engine.Source {
	if s.Stream == nil || s.Stream.Source != kind.Name() {
		return nil
	}
	return stream.New(string(kind.Name()), stream.Config{Parse: parse, Respond: respond, Ordered: s.Stream.Ordered, Position: kind.Position}, deps)
}

// respond reports the first record that must be sent again. Lambda also resends all the records after it.
func respond(resend []*stream.Record) ([]byte, bool) {
	if len(resend) == 0 {
		return []byte(`{"batchItemFailures":[]}`), true
	}
	return fmt.Appendf(nil, `{"batchItemFailures":[{"itemIdentifier":%q}]}`, resend[0].Message.Origin.Stream.Sequence), true
}

// ReadEvent calls the read function for each record of an event, until a call fails. The function must consume the record.
func ReadEvent(payload []byte, read func(*wire.Reader) error) (err error) {
	var event wire.Event
	count := 0
	wellFormed := event.Read(payload, func(r *wire.Reader, name wire.Name) bool {
		if !name.Is("Records") {
			r.Value()
			return true
		}
		return r.Array(func() {
			if count++; err != nil {
				r.Value()
			} else if err = read(r); err != nil {
				err = fmt.Errorf("record %d: %w", count, err)
			}
		})
	})
	switch {
	case !wellFormed:
		return errors.New("it is not a JSON object with a list of Records")
	case count == 0:
		return errors.New("it has no records")
	default:
		return err
	}
}

// Check returns an error unless a record has the wanted eventSource, and a sequence number.
func Check(eventSource wire.Value, wanted, sequence string) error {
	if name, _ := eventSource.Text(); name != wanted {
		return fmt.Errorf("its eventSource is %.40q, not %q", name, wanted)
	}
	if sequence == "" || strings.ContainsFunc(sequence, func(r rune) bool { return r < '0' || r > '9' }) {
		return errors.New("it needs a sequence number")
	}
	return nil
}

// endOfYear9999 is the latest time that can be stored, in seconds.
const endOfYear9999 = 253402300800

// TimeOf reads a number of seconds since 1970. It returns zero for anything else.
func TimeOf(value wire.Value) time.Time {
	seconds, err := strconv.ParseFloat(string(value), 64)
	if millis := math.Round(seconds * 1000); err == nil && millis > 0 && millis < endOfYear9999*1000 {
		return time.UnixMilli(int64(millis)).UTC()
	}
	return time.Time{}
}
