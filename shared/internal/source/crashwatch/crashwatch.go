// Package crashwatch detects a batch that keeps ending the whole sandbox, on sources that do not
// count deliveries: Kafka and RabbitMQ.
//
// The first time a process sees a stream (a partition or a queue), it sets a marker in the ledger
// before it runs anything, and clears the marker before it answers. Later batches from that stream
// make no ledger call. Each lost sandbox is replaced by a new one, so a batch that always ends its
// sandbox soon becomes the first batch of a process and leaves the marker set. The next sandbox
// finds the marker, and sends the batch's messages to the retry queue as suspects. A marker that
// is left behind for another reason only slows one batch.
package crashwatch

import (
	"context"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// Watch keeps one process's markers. It serves one invocation at a time.
type Watch struct {
	ledger   ledger.Ledger
	now      func() time.Time
	survived map[string]bool
}

// New returns a watch that has seen no stream.
func New(l ledger.Ledger, now func() time.Time) *Watch { return &Watch{l, now, map[string]bool{}} }

// Begin sets the streams' markers and reports whether the batch is suspect, and so must not
// run. One suspect stream makes the whole batch suspect, or two streams could take turns to
// end the sandbox. After an error the batch may run; a crash is then found a little later.
func (w *Watch) Begin(ctx context.Context, streams []string) (suspect bool, err error) {
	unseen := w.unseen(streams)
	if len(unseen) == 0 {
		return false, nil
	}
	found, err := w.ledger.Markers(ctx, unseen)
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(unseen, func(stream string) bool { return found[stream] != ledger.Marker{} }) {
		return true, nil
	}
	return false, w.MarkSuspect(ctx, unseen)
}

// MarkSuspect sets the streams' markers, so that the next process treats their batch as suspect.
func (w *Watch) MarkSuspect(ctx context.Context, streams []string) error {
	return w.save(ctx, streams, ledger.Marker{Running: true})
}

// End clears the markers. Call it once no suspect in the batch can be delivered again.
func (w *Watch) End(ctx context.Context, streams []string) error {
	unseen := w.unseen(streams)
	if err := w.save(ctx, unseen, ledger.Marker{}); err != nil {
		return err
	}
	for _, stream := range unseen {
		w.survived[stream] = true
	}
	return nil
}

func (w *Watch) unseen(streams []string) []string {
	return slices.DeleteFunc(slices.Clone(streams), func(stream string) bool { return w.survived[stream] })
}

func (w *Watch) save(ctx context.Context, streams []string, marker ledger.Marker) error {
	markers := map[string]ledger.Marker{}
	for _, stream := range streams {
		markers[stream] = marker
	}
	return w.ledger.SaveMarkers(ctx, markers, w.now())
}
