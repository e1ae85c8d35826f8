// Package replay sends letters back to their consumers and checks what becomes
// of them: a small trial first, then the rest under a rate limit, stopping as
// soon as letters fail again.
package replay

import (
	"context"
	"errors"
	"time"

	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/message"
)

// The defaults of Options.
const (
	DefaultRate     = 100
	DefaultPatience = 10 * time.Minute
)

const (
	// MaxTrial is the most letters that go before any has been seen to succeed.
	MaxTrial = 20
	// MaxUnanswered is the most letters that are ever sent and not yet answered.
	MaxUnanswered = 100
	// Lease is how long a letter is kept from others before it is sent, and so
	// the longest that a run waits for one that was killed.
	Lease = 20 * time.Second
)

// The reasons that a run stops early. Each is wrapped in the details.
var (
	ErrFailedAgain = errors.New("letters failed again")
	ErrNoAnswer    = errors.New("no answer")
)

// Clock is the time that leases, rates and waits are measured in.
type Clock interface {
	Now() time.Time
	Sleep(ctx context.Context, d time.Duration) error
}

// SystemClock is the real Clock.
type SystemClock struct{}

// Now implements Clock.
func (SystemClock) Now() time.Time { return time.Now() }

// Sleep implements Clock.
func (SystemClock) Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Sender reaches a consumer's retry queue. handoff.Sender is one.
type Sender interface {
	SendEnvelopes(ctx context.Context, envelopes []handoff.Envelope, now time.Time) []error
}

// Consumer is where one consumer's letters go.
type Consumer struct {
	Sender Sender
	// Ordered says that the retry queue is FIFO, and Retention is that queue's.
	Ordered   bool
	Retention time.Duration
}

// Deps is all that a run uses. Run calls its functions from one goroutine.
type Deps struct {
	Table     ledger.Table
	Clock     Clock
	Consumers map[string]Consumer
	// Load returns an item's message. One with another ID is an edited copy.
	Load func(ctx context.Context, item Item) (message.Message, error)
	// Inquire, if set, is asked about a consumer that has been silent for a while.
	// It returns the highest replay number, by ID, of the letters archived since
	// the run began, which is the only trace of a replay that was redriven. An
	// error, such as that the consumer is paused, ends the run.
	Inquire func(ctx context.Context, consumer string, since time.Time) (map[string]int, error)
}

// Options are an operator's choices. The zero value has the defaults.
type Options struct {
	// By names the operator, and Note is kept with the name.
	By, Note string
	// Rate is the most letters sent in a second.
	Rate float64
	// Wait waits for the last outcomes. Those of the trial are always waited for.
	Wait bool
	// OutageBackoff is how long to wait while nothing answers.
	OutageBackoff time.Duration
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

// Progress is how far a run has got. Selected is Sent + Skipped + Unsent, and
// Sent is Succeeded + FailedAgain + Pending.
type Progress struct {
	Phase       Phase `json:"phase"`
	Selected    int   `json:"selected"`
	Sent        int   `json:"sent"`
	Succeeded   int   `json:"succeeded"`
	FailedAgain int   `json:"failed_again"`
	Pending     int   `json:"pending"`
	// Skipped letters were sent or discarded by someone else first.
	Skipped int `json:"skipped"`
	Unsent  int `json:"unsent"`
	// WaitingFor says what holds the run up, if that is another run's doing.
	WaitingFor string `json:"waiting_for,omitempty"`
	// Failures has one example for each of the first few causes of failing again.
	Failures []Failure `json:"failures,omitempty"`
}

// Failure counts the letters that failed again with one cause.
type Failure struct {
	Consumer string `json:"consumer"`
	Cause    string `json:"cause"`
	Count    int    `json:"count"`
	Example  string `json:"example"`
}
