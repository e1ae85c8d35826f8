package stream

import (
	"context"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/source"
)

// crashWatch detects a batch that keeps ending the whole sandbox. A stream does not count
// deliveries, and Lambda may retry a batch without going back to the broker.
//
// The first time a process sees a partition, it sets a marker in the ledger before it runs anything,
// and clears the marker before it answers. Later batches from that partition make no ledger call.
// Each lost sandbox is replaced by a new one, so a batch that always ends its sandbox soon becomes
// the first batch of a process and leaves the marker set. The next sandbox finds the marker, and
// sends the batch's records to the retry queue as suspects. A marker that is left behind for
// another reason only slows one batch.
type crashWatch struct {
	source.Deps
	survived map[string]bool
}

// begin sets the partitions' markers and reports whether the batch is suspect, and so must not
// run. One suspect partition makes the whole batch suspect, or two partitions could take turns to
// end the sandbox. After an error the batch may run; a crash is then found a little later.
func (w crashWatch) begin(ctx context.Context, partitions []string) (suspect bool, err error) {
	unseen := w.unseen(partitions)
	if len(unseen) == 0 {
		return false, nil
	}
	found, err := w.Ledger.Markers(ctx, unseen)
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(unseen, func(partition string) bool { return found[partition] != ledger.Marker{} }) {
		return true, nil
	}
	return false, w.markSuspect(ctx, unseen)
}

// markSuspect sets the partitions' markers, so that the next process treats their batch as suspect.
func (w crashWatch) markSuspect(ctx context.Context, partitions []string) error {
	return w.save(ctx, partitions, ledger.Marker{Running: true})
}

// end clears the markers. Call it once no suspect in the batch can be delivered again.
func (w crashWatch) end(ctx context.Context, partitions []string) error {
	unseen := w.unseen(partitions)
	if err := w.save(ctx, unseen, ledger.Marker{}); err != nil {
		return err
	}
	for _, partition := range unseen {
		w.survived[partition] = true
	}
	return nil
}

func (w crashWatch) unseen(partitions []string) []string {
	return slices.DeleteFunc(slices.Clone(partitions), func(partition string) bool { return w.survived[partition] })
}

func (w crashWatch) save(ctx context.Context, partitions []string, marker ledger.Marker) error {
	markers := map[string]ledger.Marker{}
	for _, partition := range partitions {
		markers[partition] = marker
	}
	return w.Ledger.SaveMarkers(ctx, markers, w.Now())
}
