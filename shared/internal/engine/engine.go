// Package engine runs a handler over a batch: concurrently, in order within a
// key, with each message's failure kept from its neighbours. What to do with a
// message is package retry's decision; how to do it is its source's business.
package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/metrics"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// Config is all that an engine is made of.
type Config struct {
	Settings settings.Consumer
	Handler  Handler
	// Sources are offered each event in turn.
	Sources []Source
	// SendLetters returns an error for each letter, nil where it is durable.
	SendLetters func(context.Context, []letter.Letter) []error
	Function    letter.Function
	Now         func() time.Time
	Rand        func() float64
	Log         *slog.Logger
	Metrics     io.Writer
}

// Engine is a consumer function's life in one process.
type Engine struct {
	cfg     Config
	haunted atomic.Bool
}

// New returns an engine.
func New(cfg Config) *Engine { return &Engine{cfg: cfg} }

// MustExit reports whether a hung handler was abandoned. Go cannot stop it,
// and it could wake in a later invocation and write out of order, so the
// process must end as soon as it has answered.
func (e *Engine) MustExit() bool { return e.haunted.Load() }

// Invoke processes one event and returns the response.
func (e *Engine) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	if e.MustExit() {
		return nil, errors.New("this process abandoned a hung handler and may run nothing more")
	}
	batch, err := e.parse(payload)
	if err != nil {
		return nil, err
	}
	inv := &invocation{Config: &e.cfg, engine: e, batch: batch, requestID: awsdeps.RequestID(ctx)}
	inv.process(ctx)
	if err := inv.metrics.Publish(e.cfg.Metrics, e.cfg.Settings.Stage.Name, e.cfg.Settings.Name, e.cfg.Now()); err != nil {
		e.cfg.Log.Warn("metrics were not published", "error", err)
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

// invocation is the state of one call of Invoke.
type invocation struct {
	*Config
	engine    *Engine
	batch     Batch
	items     []*Item
	requestID string
	// lastStart is the last moment at which a whole timeout still fits, or
	// zero if there is no deadline.
	lastStart time.Time
	metrics   metrics.Set
}
