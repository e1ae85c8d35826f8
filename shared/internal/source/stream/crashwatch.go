package stream

import (
	"context"
	"slices"
	"time"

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
//
// If events do not name a partition, concurrent batches must not share a marker. The marker is then
// named after the batch's first record, and is set only if that record is older than the process. A
// batch that always ends its sandbox soon meets that condition, because each new sandbox starts later.
type crashWatch struct {
	source.Deps
	survived map[string]bool
	started  time.Time
}

// markers holds the names of a batch's markers.
type markers struct {
	all []string
	// watched lists the markers that are set while the batch runs.
	watched     []string
	byPartition bool
}

func (w crashWatch) markersOf(records []*Record) markers {
	if len(records) > 0 && records[0].Partition == "" {
		first := &records[0].Message
		m := markers{all: []string{"from " + first.ID}}
		if first.Origin.SentAt.Before(w.started) {
			m.watched = m.all
		}
		return m
	}
	var all []string
	for _, r := range records {
		if mayRun(r) && (len(all) == 0 || r.Partition != all[len(all)-1]) {
			all = append(all, r.Partition)
		}
	}
	all = slices.Compact(slices.Sorted(slices.Values(all)))
	return markers{all, slices.DeleteFunc(slices.Clone(all), func(partition string) bool { return w.survived[partition] }), true}
}

// begin sets the watched markers and reports whether the batch is suspect, and so must not run. One
// suspect partition makes the whole batch suspect. Otherwise two partitions could take turns to end the
// sandbox. After an error the batch may run; a crash is then found a little later.
func (w crashWatch) begin(ctx context.Context, m markers) (suspect bool, err error) {
	if len(m.watched) == 0 {
		return false, nil
	}
	found, err := w.Ledger.Markers(ctx, m.watched)
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(m.watched, func(name string) bool { return found[name] != ledger.Marker{} }) {
		return true, nil
	}
	return false, w.markSuspect(ctx, m.watched)
}

// markSuspect sets markers, so that the next process treats their batch as suspect.
func (w crashWatch) markSuspect(ctx context.Context, names []string) error {
	return w.save(ctx, names, ledger.Marker{Running: true})
}

// end clears the markers. Call it once no suspect in the batch can be delivered again.
func (w crashWatch) end(ctx context.Context, m markers) error {
	if err := w.save(ctx, m.watched, ledger.Marker{}); err != nil || !m.byPartition {
		return err
	}
	for _, partition := range m.watched {
		w.survived[partition] = true
	}
	return nil
}

func (w crashWatch) save(ctx context.Context, names []string, marker ledger.Marker) error {
	byName := map[string]ledger.Marker{}
	for _, name := range names {
		byName[name] = marker
	}
	return w.Ledger.SaveMarkers(ctx, byName, w.Now())
}
