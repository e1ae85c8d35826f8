// Package engine runs a handler over a batch of messages. Messages run concurrently, in order
// within a key, and one message's failure does not affect the others.
//
//	source → Input → admit → run → judge → commit → Fate → source
//
// Start with advance in schedule.go, which takes a message through those steps, and state.go, which has
// its phases. The gates in gate_*.go decide whether it runs, and retry.Policy.Judge decides its fate. A
// batch handler takes the same steps, and calls.go chooses which messages share each of its runs.
package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/brake"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/metrics"
	"github.com/siding-dlq/siding/shared/internal/ratelimit"
	"github.com/siding-dlq/siding/shared/internal/strict"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// Config holds an engine's settings and dependencies.
type Config struct {
	Settings settings.Consumer
	// Handler is called, unless BatchHandler is set.
	Handler      Handler
	BatchHandler *BatchHandler
	// Sources are tried in order, until one can parse the event.
	Sources []Source
	// SendLetters sends letters to the DLQ. It returns an error for each, which is nil if the DLQ
	// accepted it.
	SendLetters func(context.Context, []letter.Letter) []error
	Ledger      ledger.Ledger
	// StrictOrder is nil unless the consumer has strict_order.
	StrictOrder *strict.Order
	// Brake is nil if retry.brake is off.
	Brake *brake.Brake
	// Limiter is nil unless the consumer has a rate.
	Limiter  *ratelimit.Limiter
	Function letter.Function
	Now      func() time.Time
	Rand     func() float64
	Log      *slog.Logger
	// LogErrors adds the text of errors to the log.
	LogErrors bool
	Metrics   io.Writer
	// FlushTelemetry holds the hooks that are called at the end of each invocation.
	FlushTelemetry []func(context.Context) error
}

// Engine handles the invocations of one process, one at a time.
type Engine struct {
	cfg Config
	// used is set once this process has run a handler.
	used     atomic.Bool
	finished FinishedKeys
	pauses   sync.Map
}

// New returns an engine.
func New(cfg Config) *Engine { return &Engine{cfg: cfg} }

// ErrMustExit means that a hung handler was abandoned. Go cannot stop it, and it could
// wake up later and write out of order, so the process must exit without answering.
var ErrMustExit = errors.New("a handler hung, so this process must exit")

// Invoke processes one event and returns the response. The journal is nil if the process has no supervisor. After ErrMustExit,
// the next worker finishes the invocation. With no supervisor there is no next worker, so Invoke settles as much of the batch as
// it can before it returns that error.
func (e *Engine) Invoke(ctx context.Context, payload []byte, journal Journal) ([]byte, error) {
	batch, err := e.parse(payload)
	if err != nil {
		return nil, err
	}
	inv := &invocation{Config: &e.cfg, engine: e, batch: batch, journal: journal, requestID: awsdeps.RequestID(ctx)}
	if inv.began, inv.lastSuccess = new(atomic.Int64), new(atomic.Int64); journal != nil {
		inv.began, inv.lastSuccess = journal.Times()
	}
	inv.began.CompareAndSwap(0, inv.Now().UnixNano())
	if inv.Brake != nil {
		inv.Brake.Begin()
	}
	if inv.BatchHandler != nil {
		inv.jitter, inv.settledAt = inv.Rand(), time.Now()
	}
	inv.process(ctx)
	if !inv.hung.Load() || journal == nil { // otherwise the next worker does these
		inv.runHooks(ctx)
		inv.countFates()
		inv.publish(&inv.metrics)
	}
	if inv.hung.Load() {
		return nil, ErrMustExit
	}
	return batch.Answer()
}

func (e *Engine) parse(payload []byte) (Batch, error) {
	var reasons []error
	for _, source := range e.cfg.Sources {
		batch, err := source.Parse(payload)
		if err == nil {
			return batch, nil
		}
		reasons = append(reasons, err)
	}
	return nil, fmt.Errorf("unsupported event for consumer %s: %w", e.cfg.Settings.Name, errors.Join(reasons...))
}

// invocation is one call of Invoke.
type invocation struct {
	*Config
	engine     *Engine
	batch      Batch
	journal    Journal
	requestID  string
	deliveries []*delivery
	// suspects are the deliveries with Input.Suspect. They come only from a retry queue or a FIFO
	// queue, whose batches have at most a thousand messages.
	suspects []*delivery
	// keysErr is the error from reading the keys' rows under strict_order, if that failed.
	keysErr error
	// letterIDs has the IDs that a Renamer gave.
	letterIDs map[*Input]string
	metrics   metrics.Set
	// calls counts a batch handler's calls, including the call that is being assembled.
	calls int
	// jitter is the random number that varies a retry wait. A batch handler's messages share it, so that they come back together.
	jitter float64
	// settledAt is when settleEndedGroups last settled groups. It starts as the time when the invocation began.
	settledAt time.Time

	// handlerCtx is the parent of each run's context. handOffCtx is for Siding's own
	// calls, which must go on when a handler's context is cancelled.
	handlerCtx, handOffCtx context.Context
	// lastStart is the latest time at which a run may start and still have its whole timeout. It
	// is zero if the invocation has no deadline.
	lastStart time.Time
	// turns is nil unless the consumer has a rate.
	turns *ratelimit.Queue
	// These point into the journal, if there is one. See Journal.Times.
	began, lastSuccess *atomic.Int64

	// hung is set once a handler has been abandoned. The keys of the abandoned map are the *Input values
	// of the abandoned runs.
	hung      atomic.Bool
	abandoned sync.Map
	// exitBy is the time by which this process will have exited. It is set only if a handler has hung and no other worker can
	// take over, so that this worker must settle the batch.
	exitBy time.Time
}
