// Package stream is the source for every broker that cannot skip a record and come back to it,
// such as Kafka and Kinesis. A kind of stream supplies a [Config]: its parsing, its identity and
// its response.
//
// Every unfinished record is diverted to the retry queue before the batch is answered. An ordered
// consumer first locks the record's key. Later records with that key are diverted too, until the
// lock is released.
package stream

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/message"
)

// Config is what differs from one kind of stream to another.
type Config struct {
	// Parse returns an event's records, with those of each key in order. Its error quotes no message.
	Parse func(payload []byte) ([]*Record, error)
	// Respond returns the function's response, given the records that Lambda must send again, in order. There are usually none.
	// The response may make Lambda resend other records too, such as every record from the lowest position onwards. If no
	// response would make Lambda resend them, Respond returns false and the whole batch fails.
	Respond func(resend []*Record) (response []byte, ok bool)

	// Ordered keeps each key's records in order through their retries.
	Ordered bool
	// Position is the kind's source.Kind.Position method. It is needed only with Ordered.
	Position func(message.Origin) (stream, sequence string)
	// Number returns, for each shared ID, a distinct ID for each of its arrivals. The IDs are valid even
	// if it also returns an error. It is needed only if a record may have SharesID.
	Number func(context.Context, map[string]ledger.Arrivals) (map[string][]string, error)
}

// Record is one message of an event. Several records may share a position, but then their IDs must differ.
type Record struct {
	// Input is embedded, because a message is too large to copy for each record. Parse sets Message and, where they apply,
	// RandomID, Redelivered, Replay and Rejection.
	engine.Input
	// Partition names the partition, shard or queue. A lost sandbox is detected separately for each partition. Partition is empty
	// if the event does not name one. In that case, Message.Origin.SentAt must be a time from the broker's clock.
	Partition string
	// LockScope names the part of the stream within which the key's records are ordered. It is the partition if keys never move
	// between partitions, and otherwise the whole stream.
	LockScope string
	// SharesID is set if another message may have the same ID.
	SharesID bool
	// Damage says what could not be decoded. The record becomes a letter without running.
	Damage error

	progress
	// settlement is set once the engine has given the record's fate.
	settlement *engine.Settlement
	// lock is the lock on the record's key. Its ticket is zero if there is none.
	lock ledger.LockedKey
	// err is why the record could not be diverted.
	err error
}

// Messages implements source.Kind's method of that name, given the result of a kind's Parse.
func Messages(records []*Record, err error) ([]message.Message, error) {
	messages := slices.Grow([]message.Message(nil), len(records))
	for i, r := range records {
		if r.Damage != nil && err == nil {
			err = fmt.Errorf("%w: record %d: %w", source.ErrDamaged, i+1, r.Damage)
		}
		messages = append(messages, r.Message)
	}
	return messages, err
}

// Source implements engine.Source. It serves one invocation at a time.
type Source struct {
	name    string
	config  Config
	deps    source.Deps
	crashes crashWatch
	failed  failedBatches
	// manyLocksAt has the time at which each scope was last seen to have many locks.
	manyLocksAt sync.Map
}

// New returns the source for one process. The name is the kind's, as errors show it.
func New(name string, config Config, deps source.Deps) *Source {
	return &Source{name: name, config: config, deps: deps, crashes: crashWatch{deps, map[string]bool{}, deps.Now()}, failed: failedBatches{}}
}

// Parse implements engine.Source.
func (s *Source) Parse(payload []byte) (engine.Batch, error) {
	records, err := s.config.Parse(payload)
	if err != nil {
		return nil, fmt.Errorf("not a %s event: %w", s.name, err)
	}
	b, now := &batch{Source: s, records: records}, s.deps.Now()
	for i, r := range records {
		r.Index, r.KeptUntil = i, s.deps.Sender.KeptUntil(now)
		if s.config.Ordered && r.Message.Key != "" {
			r.OrderingKey = r.LockScope + " " + r.Message.Key
		}
		if r.Damage != nil {
			r.MarkMalformed("the record is damaged: "+r.Damage.Error(), now)
		}
	}
	b.markers = s.crashes.markersOf(records)
	return b, nil
}
