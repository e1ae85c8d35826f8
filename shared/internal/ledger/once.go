package ledger

import (
	"context"
	"errors"
	"time"
)

// OnceRun is the latest run for a key of consumer.Once.
type OnceRun struct {
	// Done is set once the run has succeeded.
	Done bool `json:"done,omitempty"`
	// Message is a hash of the message's ID, and Replay its replay number.
	Message string `json:"message"`
	Replay  int    `json:"replay,omitempty"`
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

	// Serial counts the row's writes.
	Serial int64 `json:"-"`
}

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

// FreeOnce deletes a key's row, unless it has been written since run was.
func (l Ledger) FreeOnce(ctx context.Context, keyHash string, run OnceRun) error {
	return l.Table.Release(ctx, l.onceKey(keyHash), run.Serial)
}

// ConflictError is ErrConflict with the row that is stored, from a table that returns it.
type ConflictError struct{ Stored Row }

func (e *ConflictError) Error() string { return ErrConflict.Error() }
func (e *ConflictError) Unwrap() error { return ErrConflict }
