// Package replay sends letters back to their consumers. It sends a small trial first, then the rest under a rate limit,
// and stops when letters fail again. Leases in the ledger keep two runs from sending the same letter.
package replay

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/message"
)

// The defaults of Options.
const (
	DefaultRate    = 100
	DefaultTimeout = 10 * time.Minute
)

const (
	// MaxTrial is the most letters that are sent before one is known to have succeeded.
	MaxTrial = 20
	// Lease is how long a run reserves a letter in order to send it. It is also the
	// longest that a killed run can block another.
	Lease = 20 * time.Second
)

// Errors for a run that stops early. Each is wrapped with details.
var (
	ErrFailedAgain = errors.New("letters failed again")
	ErrNoAnswer    = errors.New("no answer")
	ErrHeld        = errors.New("letters are held")
)

// ErrStopped is the error of a run whose context was cancelled. It matches context.Canceled.
var ErrStopped error = stopped{}

type stopped struct{}

func (stopped) Error() string { return "the replay was stopped" }
func (stopped) Unwrap() error { return context.Canceled }

// Clock measures leases, rates and waits. Tests replace it.
type Clock interface {
	Now() time.Time
	Sleep(ctx context.Context, d time.Duration) error
}

// SystemClock is the real Clock.
type SystemClock struct{}

// Now implements Clock.
func (SystemClock) Now() time.Time { return time.Now() }

// Sleep implements Clock.
func (SystemClock) Sleep(ctx context.Context, d time.Duration) error { return awsdeps.Sleep(ctx, d) }

// Sender sends to a consumer's retry queue. handoff.Sender implements it.
type Sender interface {
	SendEnvelopes(ctx context.Context, envelopes []handoff.Envelope, now time.Time) []error
}

// Consumer is where one consumer's letters go.
type Consumer struct {
	Sender Sender
	// Ordered is true if the retry queue is FIFO. Retention is that queue's retention period.
	Ordered   bool
	Retention time.Duration
	// Adopted is set, in place of Sender and Retention, for an adopted DLQ.
	Adopted *Adopted
}

// Deps holds the ledger, clock and queues that a run uses. Run calls the function fields from one goroutine.
type Deps struct {
	Table     ledger.Table
	Clock     Clock
	Consumers map[string]Consumer
	// Resends is optional. It watches the client that the consumers' letters are sent with.
	Resends *Resends
	// Exclusive is true if no other run can use the ledger at the same time. A claim's lease then ends at once, so a killed run
	// does not delay the next run.
	Exclusive bool
	// Erased is optional. It reports which of the items have left the archive since they were selected.
	// It is called before they are loaded, and again once they are claimed.
	Erased func(ctx context.Context, items []Item) ([]bool, error)
	// Load returns an item's message. If the message's ID differs from the item's, it is
	// an edited copy.
	Load func(ctx context.Context, item Item) (message.Message, error)
	// ArchivedReplays is optional, and is called when a consumer has reported no outcome for a while. It returns the
	// highest replay number, by ID, among letters archived since the run began. This detects a replayed message that SQS
	// itself moved to the DLQ, which has no outcome row. An error ends the run.
	ArchivedReplays func(ctx context.Context, consumer string, since time.Time) (map[string]int, error)
	// CheckRunning is optional, and is called before ArchivedReplays. It returns an error, which
	// ends the run, if the consumer is no longer reading its retry queue.
	CheckRunning func(ctx context.Context, consumer string) error
	// MaskCause is optional. It masks the cause of a letter's new failure for display. Progress.Refresh also calls it,
	// after Run has returned.
	MaskCause func(item Item, cause string) string
}

// Options are an operator's choices. The zero value has the defaults.
type Options struct {
	// By names the operator. It is stored in the ledger with Note.
	By, Note string
	// Rate is the most letters sent in a second.
	Rate float64
	// Wait makes the run wait for every outcome. Without it, the run waits only for the trial's outcomes and for room to
	// send more.
	Wait bool
	// Timeout is how long the run waits for an outcome before it fails with ErrNoAnswer.
	Timeout time.Duration
	// Watch is how long an adopted DLQ's letter is watched, in case it comes back. If zero, it is derived from the queue's
	// settings.
	Watch time.Duration
	// Tolerate is how many letters may fail again before the run stops.
	Tolerate int
	// Progress, if set, is called on each change, from the goroutine that called Run.
	Progress func(Progress)
}

// Phase is what a run is doing.
type Phase string

// The phases, in order.
const (
	Trial   Phase = "trial"
	Sending Phase = "sending"
	Waiting Phase = "waiting"
	Done    Phase = "done"
	Stopped Phase = "stopped"
)

// Progress is how far a run has got. Selected is Sent + Unconfirmed + Skipped + Unsent, and
// Sent is Succeeded + FailedAgain + Pending + NotBack + ErasedAfterSend.
type Progress struct {
	Phase       Phase `json:"phase"`
	Selected    int   `json:"selected"`
	Sent        int   `json:"sent"`
	Succeeded   int   `json:"succeeded"`
	FailedAgain int   `json:"failed_again"`
	Pending     int   `json:"pending"`
	// NotBack counts an adopted DLQ's letters that were sent and have not come back. Whether they were handled is
	// unknown.
	NotBack int `json:"not_back,omitempty"`
	// ErasedAfterSend letters left the archive before their outcome was read, and are no longer waited for.
	ErasedAfterSend int `json:"erased_after_send,omitempty"`
	// Skipped letters were sent or discarded by someone else first, or have left the archive.
	Skipped int `json:"skipped"`
	// Erased counts the skipped letters that were erased, or expired, after they were selected.
	Erased int `json:"erased,omitempty"`
	Unsent int `json:"unsent"`
	// Unconfirmed letters may or may not have been sent, because SQS's reply never came.
	// Each counts as Sent once it has an outcome.
	Unconfirmed int `json:"unconfirmed,omitempty"`
	// MayRunTwice counts the letters for which SQS's reply, or the ledger write after it, was lost.
	MayRunTwice int `json:"may_run_twice,omitempty"`
	// Gone counts the letters of a scanned folder that were skipped because their messages had left the DLQ.
	Gone int `json:"gone,omitempty"`
	// Unverified, if set, says why a scanned folder's letter could have returned to the DLQ unnoticed.
	Unverified string `json:"unverified,omitempty"`
	// WaitingFor describes the wait when this run is blocked by another run or is watching an adopted DLQ.
	WaitingFor string `json:"waiting_for,omitempty"`
	// Failures groups the letters that failed again by cause. It has only the first few causes.
	Failures []Failure `json:"failures,omitempty"`
	// OthersFailures is like Failures, for selected letters that another run sent. Their failures stop this run too.
	OthersFailures []Failure `json:"others_failures,omitempty"`
	// NewLetter is the ID of the edited copy that this run sent, if that was dead-lettered.
	NewLetter string `json:"new_letter,omitempty"`

	rest *remainder
}

func (p Progress) clone() Progress {
	p.Failures, p.OthersFailures = slices.Clone(p.Failures), slices.Clone(p.OthersFailures)
	return p
}

// Failure counts the letters that failed again with one cause.
type Failure struct {
	Consumer string `json:"consumer"`
	Cause    string `json:"cause"`
	Count    int    `json:"count"`
	Example  string `json:"example"`
}
