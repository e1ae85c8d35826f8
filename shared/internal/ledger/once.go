package ledger

import (
	"context"
	"errors"
	"time"
)

// OnceRun is the latest run for a key of consumer.Once.
type OnceRun struct {
	// State is empty until the run has ended, and stays so if its process died.
	State OnceState `json:"state,omitempty"`
	// Payload is a hash of what the user compares, if anything.
	Payload string `json:"payload,omitempty"`
	// RequestID and Worker identify the process, and Index the message in its batch. Token
	// lets a message find the run in its own history.
	Index     int       `json:"index,omitempty"`
	RequestID string    `json:"request_id,omitempty"`
	Worker    int       `json:"worker,omitempty"`
	Token     string    `json:"token"`
	StartedAt time.Time `json:"started_at"`
	// LeaseUntil is when the run is sure to be over, and KeptUntil when the key is forgotten.
	LeaseUntil time.Time `json:"lease_until"`
	KeptUntil  time.Time `json:"kept_until"`

	// Serial counts the row's writes. Only DynamoDB's time to live deletes a row: if the count
	// began again, a late write could replace another run's claim.
	Serial int64 `json:"-"`
}

// OnceState is how a run ended.
type OnceState string

// The ways in which a run can end.
const (
	OnceDone    OnceState = "done"    // it succeeded
	OnceFree    OnceState = "free"    // it returned an error in time
	OnceUnknown OnceState = "unknown" // it panicked or timed out
)

type storedOnce struct {
	versioned
	OnceRun
}

func (l Ledger) onceKey(keyHash string) Key { return l.key("once#"+keyHash, "-") }

// SaveOnce writes a key's run. If the row already has this serial or a higher one, it
// returns ErrConflict and the run that is stored.
func (l Ledger) SaveOnce(ctx context.Context, keyHash string, run OnceRun) (stored OnceRun, err error) {
	row, err := rowWith(l.onceKey(keyHash), storedOnce{current, run}, run.KeptUntil)
	if err != nil {
		return run, err
	}
	row.Serial = run.Serial
	if err = l.Table.Advance(ctx, row); !errors.Is(err, ErrConflict) {
		return run, err
	}
	conflict, ok := errors.AsType[*ConflictError](err)
	if !ok {
		rows, err := l.Table.Get(ctx, []Key{row.Key})
		if err != nil {
			return run, err
		}
		conflict = &ConflictError{rows[row.Key]}
	}
	if conflict.Stored.Data == "" { // it has been deleted since
		return OnceRun{}, ErrConflict
	}
	found, err := documentOf[storedOnce](conflict.Stored)
	if err != nil {
		return run, err
	}
	found.Serial = conflict.Stored.Serial
	return found.OnceRun, ErrConflict
}

// ConflictError is ErrConflict with the row that is stored, from a table that returns it.
type ConflictError struct{ Stored Row }

func (e *ConflictError) Error() string { return ErrConflict.Error() }
func (e *ConflictError) Unwrap() error { return ErrConflict }
