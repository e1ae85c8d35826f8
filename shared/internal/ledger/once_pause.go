package ledger

import (
	"context"
	"time"

	"github.com/siding-dlq/siding/shared/settings"
)

// OncePause counts the unknown outcomes of one step under consumer.Once, since its last success.
type OncePause struct {
	Unknown int `json:"unknown,omitempty"`
	// LastUnknown is the start of the latest run with an unknown outcome. LastSuccess is the start of the run that last reset
	// the count.
	LastUnknown time.Time `json:"last_unknown,omitzero"`
	LastSuccess time.Time `json:"last_success,omitzero"`
	// PausedAt is when the step stopped claiming keys. NextTry is when one message may run despite the pause.
	PausedAt time.Time `json:"paused_at,omitzero"`
	NextTry  time.Time `json:"next_try,omitzero"`
	// Run is the token of the run that was last counted or let through.
	Run string `json:"run,omitempty"`

	// Serial counts the row's writes.
	Serial int64 `json:"-"`
}

type storedOncePause struct {
	versioned
	OncePause
}

func (l Ledger) oncePauseKey(step string) Key { return l.key(settings.OncePauseRows, step, "-") }

// OncePause reads a step's row, which is zero if there is none.
func (l Ledger) OncePause(ctx context.Context, step string) (p OncePause, err error) {
	err = decodeEach(l.get(ctx, []Key{l.oncePauseKey(step)}), func(row Row, d storedOncePause) { p, p.Serial = d.OncePause, row.Serial })
	return p, err
}

// SaveOncePause writes a step's row, to be kept for a day. It returns ErrConflict if the stored row
// already has this serial or a higher one.
func (l Ledger) SaveOncePause(ctx context.Context, step string, p OncePause, now time.Time) error {
	return l.advance(ctx, l.oncePauseKey(step), storedOncePause{current, p}, p.Serial, now.Add(24*time.Hour))
}
