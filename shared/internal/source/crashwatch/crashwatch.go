// Package crashwatch finds batches that end the process, on sources where such
// a batch comes back looking new.
//
// The first time a process sees a stream, it sets that stream's marker before
// running anything, and clears it before answering. A fatal batch ends each
// process that is past that stage, so it soon meets one that is not, and the
// one after finds the marker still set. A warm process makes no call at all.
// A marker left by other trouble only sends a batch the slow way round.
//
// A process that abandoned a handler exits after it answers, and AWS does not
// say whether that fails the batch. So it leaves that message's fingerprint in
// the marker, and a batch that brings the message back is not run again.
package crashwatch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// Watch is one process's watch. It serves one invocation at a time.
type Watch struct {
	ledger   ledger.Ledger
	now      func() time.Time
	survived map[string]bool
}

// New returns a watch that has seen no stream.
func New(l ledger.Ledger, now func() time.Time) *Watch { return &Watch{l, now, map[string]bool{}} }

// Streams is a batch's items, by the stream that each is from.
type Streams map[string][]*engine.Item

// Begin reports whether the batch's messages are suspects, and may not run here.
// That holds for all of its streams, or two could take turns to end the process.
// After an error they may run: a crash is then found a little later.
func (w *Watch) Begin(ctx context.Context, streams Streams) (suspect bool, err error) {
	unseen := slices.DeleteFunc(slices.Collect(maps.Keys(streams)), func(s string) bool { return w.survived[s] })
	if len(unseen) == 0 {
		return false, nil
	}
	found, err := w.ledger.Markers(ctx, unseen)
	if err != nil {
		return false, err
	}
	running := map[string]ledger.Marker{}
	for _, stream := range unseen {
		marker := found[stream]
		isBack := func(item *engine.Item) bool { return fingerprint(item) == marker.Hung }
		if marker.Running || (marker.Hung != "" && slices.ContainsFunc(streams[stream], isBack)) {
			return true, nil
		}
		running[stream] = ledger.Marker{Running: true}
	}
	return false, w.ledger.SaveMarkers(ctx, running, w.now())
}

// End is for a batch of which no suspect is left to come back.
func (w *Watch) End(ctx context.Context, streams Streams) error {
	markers := map[string]ledger.Marker{}
	for stream, items := range streams {
		if hung := slices.IndexFunc(items, func(item *engine.Item) bool { return item.Abandoned }); hung >= 0 {
			markers[stream] = ledger.Marker{Hung: fingerprint(items[hung])}
		} else if !w.survived[stream] {
			markers[stream] = ledger.Marker{}
		}
	}
	if err := w.ledger.SaveMarkers(ctx, markers, w.now()); err != nil {
		return err
	}
	for stream := range markers {
		w.survived[stream] = true
	}
	return nil
}

// fingerprint is not the ID, which a RabbitMQ message may get anew each time.
func fingerprint(item *engine.Item) string {
	m := item.Message
	sum := sha256.Sum256(fmt.Append(nil, m.Origin.Kafka.Offset, m.Body))
	return fmt.Sprintf("%x", sum[:8])
}
