package ledger

import (
	"context"
	"time"

	"github.com/siding-dlq/siding/shared/settings"
)

// markerLife is how long a marker is kept. It only has to outlast Lambda's retry of a batch.
const markerLife = 7 * 24 * time.Hour

// Marker records whether a stream's last batch crashed its sandbox. The zero value means that it did not.
type Marker struct {
	// Running is set before a batch runs and cleared when it ends. Finding it set means
	// that the batch crashed.
	Running bool `json:"running,omitempty"`
	// Hung is set only in rows of the first release, after a handler hung. It counts as Running.
	Hung string `json:"hung,omitempty"`
}

type storedMarker struct {
	versioned
	Marker
}

// Markers returns the markers of the given streams, which must be distinct.
func (l Ledger) Markers(ctx context.Context, streams []string) (map[string]Marker, error) {
	return getAll(ctx, l, streams, l.markerKey, func(s storedMarker) Marker { return s.Marker })
}

// SaveMarkers writes markers, by stream.
func (l Ledger) SaveMarkers(ctx context.Context, markers map[string]Marker, now time.Time) error {
	return putAll(ctx, l, markers, now.Add(markerLife), l.markerKey, func(m Marker) any { return storedMarker{current, m} })
}

func (l Ledger) markerKey(stream string) Key { return l.key(settings.MarkerRows, "", stream) }

// Streams returns the streams that have a marker. A stream has one if a new process of the consumer read it within markerLife.
func (l Ledger) Streams(ctx context.Context) (streams []string, err error) {
	rows, err := l.Table.List(ctx, l.markerKey("").Partition, 0)
	for _, row := range rows {
		streams = append(streams, row.Sort)
	}
	return streams, err
}
