package ledger

import (
	"context"
	"fmt"
	"time"
)

// Ending is how a message was finished.
type Ending string

// The endings.
const (
	Handled      Ending = "handled"
	DeadLettered Ending = "dead-lettered"
	Discarded    Ending = "discarded"
)

// Outcome is how one replay of a message ended. Only consumers write outcomes,
// and each has a row of its own, so a replay delivered twice may have two.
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

const outcomesPartition = "outcomes"

// SaveOutcome records an outcome for ever, as a status depends on it.
func (l Ledger) SaveOutcome(ctx context.Context, o Outcome) error {
	row, err := rowWith(l.outcomeKey(o.ID, o.Replay, o.Ending), storedOutcome{current, o}, time.Time{})
	if err != nil {
		return err
	}
	return l.Table.Put(ctx, []Row{row})
}

func (l Ledger) outcomeKey(id string, replay int, ending Ending) Key {
	return l.key(outcomesPartition, fmt.Sprintf("%s#%d#%s", id, replay, ending))
}
