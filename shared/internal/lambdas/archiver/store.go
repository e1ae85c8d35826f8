package archiver

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/letter"
)

// maxObjectBytes is the size at which an object is written out. It limits memory,
// because a small batch of spilled letters can refer to gigabytes in S3.
const maxObjectBytes = 8 << 20

// pending is an object being filled and the records that are in it.
type pending struct {
	archive.Object
	records []int
	heads   []letter.Letter
}

// store archives records, passes them on to any dead-letter handlers, releases their keys and
// reports new causes. It returns which records may be acknowledged.
func (a *Archiver) store(ctx context.Context, consumer string, records []sqsio.Record, log *slog.Logger) []bool {
	// Reading gets half of the time, so that what was read can still be written.
	reading, cancel := awsdeps.WithHalfDeadline(ctx)
	defer cancel()
	r := a.newReader(reading, consumer, records, log)
	read := func(record *sqsio.Record) ([]letter.Letter, error) { return r.lettersOf(reading, record) }
	stored, heads := a.write(ctx, records, read, log)
	a.route(ctx, r, records, stored, log)
	a.releaseLocks(ctx, r, records, stored, log)
	a.notify(ctx, consumer, heads, log)
	return stored
}

// write puts the records' letters in the archive. It returns which records it stored, and their letters as trimmed by headOf.
func (a *Archiver) write(ctx context.Context, records []sqsio.Record, read func(*sqsio.Record) ([]letter.Letter, error), log *slog.Logger) (stored []bool, heads []letter.Letter) {
	stored = make([]bool, len(records))
	open := map[string]*pending{} // by folder, as a batch can span days
	flush := func(prefix string) {
		object := open[prefix]
		delete(open, prefix)
		key, data, err := object.Close()
		if err == nil {
			err = a.deps.Objects.Put(ctx, key, data)
		}
		if err != nil {
			log.Error("letters stay in the DLQ", "letters", len(object.records), "error", err)
			return
		}
		for _, i := range object.records {
			stored[i] = true
		}
		heads = append(heads, object.heads...)
		log.Info("letters archived", "letters", len(object.records), "key", key)
	}

	for i := range records {
		letters, err := read(&records[i])
		prefix := archive.PrefixOf(letters[0]) // a record's letters share one failure time, and so one folder
		object := open[prefix]
		if object == nil {
			object = &pending{}
		}
		for _, l := range letters {
			if err == nil {
				err = object.Add(l)
			}
		}
		if err != nil {
			log.Error("a letter stays in the DLQ", "message_id", records[i].MessageID, "error", err)
			continue
		}
		for _, l := range letters {
			object.heads = append(object.heads, headOf(l))
		}
		open[prefix], object.records = object, append(object.records, i)
		if object.Size() >= maxObjectBytes {
			flush(prefix)
		}
	}
	for _, prefix := range slices.Sorted(maps.Keys(open)) {
		flush(prefix)
	}
	return stored, heads
}

// releaseLocks releases the keys that archived envelopes locked, because no consumer will see those
// envelopes again. If that fails it clears stored[i], so the letter is delivered again.
func (a *Archiver) releaseLocks(ctx context.Context, r reader, records []sqsio.Record, stored []bool, log *slog.Logger) {
	consumerLedger := ledger.Ledger{Table: a.deps.Table, Consumer: r.consumer}
	for i := range records {
		if lock, ok := r.locks[&records[i]]; ok && stored[i] {
			if err := consumerLedger.Release(ctx, lock); err != nil {
				log.Error("a letter stays in the DLQ until its key is released", "message_id", records[i].MessageID, "error", err)
				stored[i] = false
			}
		}
	}
}
