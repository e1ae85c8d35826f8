// Package crashwatch detects a batch that keeps ending the process, on sources that do not count
// deliveries: Kafka and RabbitMQ.
//
// The first time a process sees a stream (a partition or a queue), it sets a marker in the ledger
// before it runs anything, and clears the marker before it answers. Later batches from that stream
// make no ledger call. Each crash starts a new process, so a batch that always crashes soon
// becomes the first batch of a process and leaves the marker set. The next process finds the
// marker, and sends the batch's messages to the retry queue as suspects. A marker that is left
// behind for another reason only slows one batch.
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

// Watch keeps one process's markers. It serves one invocation at a time.
type Watch struct {
	ledger   ledger.Ledger
	now      func() time.Time
	survived map[string]bool
}

// New returns a watch that has seen no stream.
func New(l ledger.Ledger, now func() time.Time) *Watch { return &Watch{l, now, map[string]bool{}} }

// Streams holds a batch's deliveries by the stream that each is from.
type Streams map[string][]*engine.Delivery

// Begin sets the markers and reports whether the batch is suspect, and so must not run. One
// suspect stream makes the whole batch suspect, or two streams could take turns to end the
// process. After an error the batch may run; a crash is then found a little later.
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
		isBack := func(d *engine.Delivery) bool { return fingerprint(d) == marker.Hung }
		if marker.Running || (marker.Hung != "" && slices.ContainsFunc(streams[stream], isBack)) {
			return true, nil
		}
		running[stream] = ledger.Marker{Running: true}
	}
	return false, w.ledger.SaveMarkers(ctx, running, w.now())
}

// End clears the markers. Call it once no suspect in the batch can be delivered again.
func (w *Watch) End(ctx context.Context, streams Streams) error {
	markers := map[string]ledger.Marker{}
	for stream, deliveries := range streams {
		if hung := slices.IndexFunc(deliveries, func(d *engine.Delivery) bool { return d.Abandoned }); hung >= 0 {
			markers[stream] = ledger.Marker{Hung: fingerprint(deliveries[hung])}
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

// fingerprint identifies a message across redeliveries. The ID cannot, as a RabbitMQ message may
// get a new one each time.
func fingerprint(d *engine.Delivery) string {
	m := d.Message
	sum := sha256.Sum256(fmt.Append(nil, m.Origin.Kafka.Offset, m.Body))
	return fmt.Sprintf("%x", sum[:8])
}
