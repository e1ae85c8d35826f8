package ledger

import "context"

// Streams returns the streams that have a marker, which are those that a new process
// of the consumer has read within markerLife.
func (l Ledger) Streams(ctx context.Context) (streams []string, err error) {
	rows, err := l.Table.List(ctx, l.markerKey("").Partition, 0)
	for _, row := range rows {
		streams = append(streams, row.Sort)
	}
	return streams, err
}
