package ledger

import (
	"cmp"
	"context"
	"time"

	"github.com/siding-dlq/siding/shared/settings"
)

// Status rows never expire. A stage can extend its letters' retention at any
// time, and a letter that outlived its row would be open and could be replayed again.
// Prune deletes a status row once its letters have gone.

type storedStatus struct {
	versioned
	// ID is set only if the sort key is too short to hold it.
	ID    string   `json:"id,omitempty"`
	Claim Claim    `json:"claim,omitzero"`
	Log   []Action `json:"log"`
}

func (l Ledger) statusKey(id string) Key { return l.shardedKey(settings.StatusRows, id, id) }

// messageOf returns the ID of the message that a status or outcome row is about.
func messageOf(row Row) string {
	stored, _ := documentOf[storedStatus](row) // both kinds of row have an ID field; other readers report a bad row
	return cmp.Or(stored.ID, row.Sort)
}

// SaveRecord logs a change, and writes a record that was read from the ledger and then changed. It
// fails with ErrConflict if another operator wrote first. To save many, use LogChanges.
func (l Ledger) SaveRecord(ctx context.Context, id string, s *ReplayRecord) error {
	return Logged{ledger: l}.SaveRecord(ctx, id, s)
}

func (l Ledger) save(ctx context.Context, key Key, id string, s *ReplayRecord) error {
	stored := storedStatus{versioned: current, Claim: s.Claim, Log: s.Log}
	if key.Sort != id {
		stored.ID = id
	}
	err := l.advance(ctx, key, stored, s.serial+1, time.Time{})
	if err == nil {
		s.serial++
	}
	return err
}

// AllRecords returns the record of each message that has one, by ID.
func (l Ledger) AllRecords(ctx context.Context) (map[string]ReplayRecord, error) {
	set := recordSet{}
	if err := set.readStatuses(l.readShards(ctx, settings.StatusRows, l.list), nil); err != nil {
		return nil, err
	}
	return set, set.readOutcomes(l.readShards(ctx, settings.OutcomeRows, l.list), nil)
}

// Records takes each message's latest failure, by ID, and returns the messages' records. It reads every outcome of the last
// replay. For earlier replays it reads only successes, as their other outcomes do not affect a status.
func (l Ledger) Records(ctx context.Context, failures map[string]Failure) (map[string]ReplayRecord, error) {
	var keys []Key
	for id := range failures {
		keys = append(keys, l.statusKey(id))
	}
	set := recordSet{}
	if err := set.readStatuses(l.getSharded(ctx, settings.StatusRows, keys), nil); err != nil {
		return nil, err
	}
	keys = nil
	for id, f := range failures {
		claim := set[id].Claim
		for n := range set[id].LastReplay(f) {
			keys = append(keys, l.outcomeKey(id, n+1, Handled))
		}
		if claim.Replay > 0 {
			keys = append(keys, l.outcomeKeys(cmp.Or(claim.Copy, id), claim.Replay)...)
		}
	}
	return set, set.readOutcomes(l.getSharded(ctx, settings.OutcomeRows, keys), nil)
}

// Outcomes takes a replay number for each message ID, and returns the outcomes of the
// replays that have ended.
func (l Ledger) Outcomes(ctx context.Context, replays map[string]int) (map[string]Outcome, error) {
	set, best := recordSet{}, map[string]Outcome{}
	var keys []Key
	for id, replay := range replays {
		keys = append(keys, l.outcomeKeys(id, replay)...)
	}
	err := set.readOutcomes(l.getSharded(ctx, settings.OutcomeRows, keys), nil)
	for id, r := range set {
		best[id], _ = r.Outcome(replays[id])
	}
	return best, err
}

func (l Ledger) outcomeKeys(id string, replay int) (keys []Key) {
	for _, ending := range endings {
		keys = append(keys, l.outcomeKey(id, replay, ending))
	}
	return keys
}

// recordSet holds ReplayRecords by message ID. Every reader of statuses fills
// one, first from the status rows and then from the outcome rows.
type recordSet map[string]ReplayRecord

// readStatuses adds a record for each row. If skip is not nil and returns true, the record is left out. If a message has two
// rows, the later replaces the earlier. Unsharded rows come first, so a sharded row overrules a row from the first release's
// CLI, which cannot see sharded rows.
func (set recordSet) readStatuses(rows rowSeq, skip func(id string, r ReplayRecord) bool) error {
	return decodeEach(withoutFence(rows), func(row Row, stored storedStatus) {
		id := cmp.Or(stored.ID, row.Sort)
		r := ReplayRecord{Claim: stored.Claim, Log: stored.Log, serial: row.Serial, unsharded: isUnsharded(row.Key)}
		if skip != nil && skip(id, r) {
			delete(set, id)
		} else {
			set[id] = r
		}
	})
}

// readOutcomes adds each outcome to its message's record, unless skip returns
// true. The outcome of an edited copy is also added to the original's record.
func (set recordSet) readOutcomes(rows rowSeq, skip func(Outcome) bool) error {
	err := decodeEach(rows, func(_ Row, stored storedOutcome) {
		if r := set[stored.ID]; skip == nil || !skip(stored.Outcome) {
			r.Outcomes = append(r.Outcomes, stored.Outcome)
			set[stored.ID] = r
		}
	})
	for id, r := range set {
		for _, o := range set[r.Claim.Copy].Outcomes {
			if o.ID == r.Claim.Copy && o.Replay == r.Claim.Replay {
				r.Outcomes = append(r.Outcomes, o)
				set[id] = r
			}
		}
	}
	return err
}
