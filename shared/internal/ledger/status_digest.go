package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/settings"
)

// Digest is a compact form of AllRecords, for a reader that needs only statuses and
// ranks. Most records end in a replay or a discard, and those take 24 bytes each.
type Digest struct {
	// Originals gives the ID of the message that each edited copy was made from.
	Originals map[string]string

	hash      func(id string) uint64
	summaries map[uint64]statusSummary
	// whole holds the records and outcomes that do not fit in a summary.
	whole map[uint64]ReplayRecord
}

// statusSummary is the last event in a ReplayRecord.
type statusSummary struct {
	// at is when the message was resolved or discarded. For a pending replay, it is when the retry queue's retention ends.
	at     int64
	replay int32
	end    lastEvent
}

type lastEvent uint8

const (
	endsSent lastEvent = iota + 1
	endsHandled
	endsDiscarded
)

func summaryOf(s ReplayRecord) (statusSummary, bool) {
	if len(s.Log) == 0 || s.Claim.Copy != "" || slices.ContainsFunc(s.Log[:len(s.Log)-1], func(a Action) bool { return a.Kind == ActionDiscard }) {
		return statusSummary{}, false
	}
	last := s.Log[len(s.Log)-1]
	if last.Kind == ActionDiscard {
		return statusSummary{last.At.UnixNano(), int32(last.Replay), endsDiscarded}, true
	}
	return statusSummary{s.Claim.Until.UnixNano(), int32(s.Claim.Replay), endsSent}, last.Kind == ActionReplay && s.Claim.Sent
}

// ReplayRecord returns a record with the same status and rank as the message's stored record, or false if there is none. The
// result may lack names, notes and earlier actions.
func (d Digest) ReplayRecord(id string) (ReplayRecord, bool) { return d.record(d.hash(id), id) }

// ByHash is ReplayRecord for a caller that has only the hash of the message's ID.
func (d Digest) ByHash(hash uint64) ReplayRecord {
	s, _ := d.record(hash, "-")
	return s
}

func (d Digest) record(hash uint64, id string) (ReplayRecord, bool) {
	s, found := d.whole[hash]
	summary, summarized := d.summaries[hash]
	if !summarized {
		return s, found
	}
	at, replay := time.Unix(0, summary.at), int(summary.replay)
	if summary.end == endsDiscarded {
		return s.With(Action{Kind: ActionDiscard, At: at, Replay: replay}), true
	}
	if summary.end == endsHandled {
		s.Outcomes = append(slices.Clip(s.Outcomes), Outcome{ID: id, Replay: replay, Ending: Handled, At: at})
	}
	s.Claim = Claim{Replay: replay, Sent: true, Until: at}
	return s.With(Action{Kind: ActionReplay, Replay: replay}), true
}

// Digest reads a consumer's records one page at a time, to limit memory. It tells messages apart by hash.
func (d DynamoDB) Digest(ctx context.Context, consumer string, hash func(id string) uint64) (Digest, error) {
	l := Ledger{Consumer: consumer}
	return digestOf(l.readShards(ctx, settings.StatusRows, d.pages), l.readShards(ctx, settings.OutcomeRows, d.pages), hash)
}

func digestOf(statusRows, outcomeRows rowSeq, hash func(string) uint64) (Digest, error) {
	d, whole := Digest{map[string]string{}, hash, map[uint64]statusSummary{}, map[uint64]ReplayRecord{}}, recordSet{}
	if err := whole.readStatuses(statusRows, d.summarizeRecord); err != nil {
		return d, err
	}
	err := whole.readOutcomes(outcomeRows, d.summarizeOutcome)
	for id, r := range whole {
		if d.whole[hash(id)] = r; r.Claim.Copy != "" {
			d.Originals[r.Claim.Copy] = id
		}
		delete(whole, id)
	}
	return d, err
}

// summarizeRecord stores r as a summary if it can, and reports whether it did.
func (d Digest) summarizeRecord(id string, r ReplayRecord) bool {
	summary, ok := summaryOf(r)
	if ok {
		d.summaries[d.hash(id)] = summary
	} else {
		delete(d.summaries, d.hash(id))
	}
	return ok
}

// summarizeOutcome folds a successful replay into its summary, and reports whether it did.
func (d Digest) summarizeOutcome(o Outcome) bool {
	key := d.hash(o.ID)
	summary := d.summaries[key]
	ok := summary.end == endsSent && int(summary.replay) == o.Replay && o.Ending == Handled
	if ok {
		d.summaries[key] = statusSummary{o.At.UnixNano(), summary.replay, endsHandled}
	}
	return ok
}
