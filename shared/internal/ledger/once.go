package ledger

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/siding-dlq/siding/shared/settings"
)

// OnceRun is the latest run for a key of consumer.Once.
type OnceRun struct {
	// State is empty until the run has ended, and stays empty if its process died.
	State OnceState `json:"state,omitempty"`
	// Payload is a hash of the result of OnceOptions.Payload, if the handler sets that option.
	Payload string `json:"payload,omitempty"`
	// RequestID and Worker identify the process, and Index is the message's position in its batch. Token lets a message recognize
	// this run in its history.
	Index     int       `json:"index,omitempty"`
	RequestID string    `json:"request_id,omitempty"`
	Worker    int       `json:"worker,omitempty"`
	Token     string    `json:"token"`
	StartedAt time.Time `json:"started_at"`
	Owner     OnceOwner `json:"owner,omitzero"`
	// LeaseUntil is when the run is sure to be over, and KeptUntil when the key is forgotten.
	LeaseUntil time.Time `json:"lease_until"`
	KeptUntil  time.Time `json:"kept_until"`

	// Serial counts the row's writes. Only DynamoDB's time to live deletes the row. If Siding deleted it, the count would
	// restart, and a late write could replace another run's claim.
	Serial int64 `json:"-"`
}

// OnceOwner identifies the Once step that made a run, and the message that it ran. Its fields are hashes. Rows from the second
// release have no owner.
type OnceOwner struct {
	// Step is a hash of the handler's name and route. Site is a hash of the place where Once was called, and can be compared
	// only within one Build.
	Step  string `json:"step"`
	Site  string `json:"site"`
	Build string `json:"build,omitempty"`
	// Message is a hash of the message's ID. Content is a hash of its body, key and attributes.
	Message string `json:"message"`
	Content string `json:"content"`
}

// OnceState is how a run ended.
type OnceState string

// The ways in which a run can end.
const (
	OnceDone    OnceState = "done"    // it succeeded
	OnceFree    OnceState = "free"    // it returned an error that shows that it had no effect
	OnceUnknown OnceState = "unknown" // it panicked, timed out or lost an answer
)

type storedOnce struct {
	versioned
	OnceRun
}

func (l Ledger) onceKey(keyHash string) Key { return l.key(settings.OnceRows, keyHash, "-") }

// Once returns a key's latest run, which is zero if it has none.
func (l Ledger) Once(ctx context.Context, keyHash string) (run OnceRun, err error) {
	err = decodeEach(l.get(ctx, []Key{l.onceKey(keyHash)}), func(row Row, d storedOnce) { run, run.Serial = d.OnceRun, row.Serial })
	return run, err
}

// SaveOnce writes a key's run. If the row already has this serial or a higher one, it
// returns ErrConflict and the run that is stored.
func (l Ledger) SaveOnce(ctx context.Context, keyHash string, run OnceRun) (stored OnceRun, err error) {
	if err = l.advance(ctx, l.onceKey(keyHash), storedOnce{current, run}, run.Serial, run.KeptUntil); !errors.Is(err, ErrConflict) {
		return run, err
	}
	conflict, ok := errors.AsType[*ConflictError](err)
	if !ok {
		stored, err = l.Once(ctx, keyHash)
		return stored, cmp.Or(err, ErrConflict)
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

type storedOnceKeys struct {
	versioned
	Hashes []string `json:"keys"`
}

func (l Ledger) onceKeysKey(id string) Key { return l.key(settings.OnceRows, HashKey(id), "keys") }

// SaveOnceKeys records which keys a message holds or is about to claim, in case its run crashes.
func (l Ledger) SaveOnceKeys(ctx context.Context, id string, hashes []string, keptUntil time.Time) error {
	row, err := rowWith(l.onceKeysKey(id), storedOnceKeys{current, hashes}, keptUntil)
	if err != nil {
		return err
	}
	return l.Table.Put(ctx, []Row{row})
}

// OpenOnce looks among a message's saved keys for one that the given invocation claimed and left with an unknown outcome. It
// returns the first such key's hash and run, or an empty hash if there is none.
func (l Ledger) OpenOnce(ctx context.Context, id, requestID string) (keyHash string, _ OnceRun, _ error) {
	var hashes []string
	if err := decodeEach(l.get(ctx, []Key{l.onceKeysKey(id)}), func(_ Row, d storedOnceKeys) { hashes = d.Hashes }); err != nil {
		return "", OnceRun{}, err
	}
	for _, hash := range hashes {
		if run, err := l.Once(ctx, hash); err != nil {
			return "", OnceRun{}, err
		} else if run.RequestID == requestID && (run.State == "" || run.State == OnceUnknown) {
			return hash, run, nil
		}
	}
	return "", OnceRun{}, nil
}

// DefaultOnceWindow is how long a key is remembered, unless the handler says otherwise.
const DefaultOnceWindow = 14 * 24 * time.Hour

// FinishOnce records an operator's finding that a key's run took effect. The key's window starts again.
func (l Ledger) FinishOnce(ctx context.Context, keyHash string, now time.Time) error {
	run, err := l.Once(ctx, keyHash)
	if err != nil {
		return err
	}
	for run.State != OnceDone || !now.Before(run.KeptUntil) {
		window := cmp.Or(run.KeptUntil.Sub(run.LeaseUntil), DefaultOnceWindow)
		run.State, run.LeaseUntil, run.KeptUntil, run.Serial = OnceDone, now.UTC(), now.UTC().Add(window), run.Serial+1
		if run, err = l.SaveOnce(ctx, keyHash, run); !errors.Is(err, ErrConflict) {
			return err
		}
	}
	return nil
}

// ConflictError is an ErrConflict that also carries the stored row. Not every Table returns it.
type ConflictError struct{ Stored Row }

func (e *ConflictError) Error() string { return ErrConflict.Error() }
func (e *ConflictError) Unwrap() error { return ErrConflict }
