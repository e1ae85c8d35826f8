package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/settings"
)

// Ending is how a message was finished.
type Ending string

// The endings.
const (
	Handled      Ending = "handled"
	DeadLettered Ending = "dead-lettered"
	Discarded    Ending = "discarded"
	// Parked is a message that waits in S3 behind a dead letter, or that needed no run. A replay never has this ending.
	Parked Ending = "parked"
)

// Outcome is how one replay of a message ended. Only consumers write outcomes, and each ending has its own row, so a replay
// that was delivered twice may have two rows.
type Outcome struct {
	ID     string    `json:"id"`
	Replay int       `json:"replay"`
	Ending Ending    `json:"ending"`
	At     time.Time `json:"at"`
	// Cause is the new letter's cause. It is stored here because the letter takes a while
	// to reach the archive.
	Cause string `json:"cause,omitempty"`
}

type storedOutcome struct {
	versioned
	Outcome
}

// SaveOutcome adds the outcomes' messages to the change log, and then writes the outcomes. Outcome rows never expire, because
// letters' statuses depend on them.
func (l Ledger) SaveOutcome(ctx context.Context, outcomes ...Outcome) error {
	rows := map[Key]Row{} // a batch can hold one replay twice
	var ids []string
	for _, o := range outcomes {
		row, err := rowWith(l.outcomeKey(o.ID, o.Replay, o.Ending), storedOutcome{current, o}, time.Time{})
		if err != nil {
			return err
		}
		rows[row.Key], ids = row, append(ids, o.ID)
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	entries, err := l.changeRows(ids)
	if err == nil {
		err = l.Table.Put(ctx, entries)
	}
	if err != nil {
		return err
	}
	return l.Table.Put(ctx, slices.Collect(maps.Values(rows)))
}

func (l Ledger) outcomeKey(id string, replay int, ending Ending) Key {
	return l.shardedKey(settings.OutcomeRows, id, fmt.Sprintf("%s#%d#%s", id, replay, ending))
}
