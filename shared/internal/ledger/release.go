package ledger

import (
	"context"
	"errors"
)

// ActionRelease is an operator's release of a blocked key.
const ActionRelease ActionKind = "release"

// releasesKey is beside the log of pauses, as both are about the consumer and not one letter.
func (l Ledger) releasesKey() Key { return Key{l.partition(pausePartition), "releases"} }

// Releases returns the log of the latest releases of blocked keys.
func (l Ledger) Releases(ctx context.Context) (ReplayRecord, error) {
	set := recordSet{}
	err := set.readStatuses(l.get(ctx, []Key{l.releasesKey()}), nil)
	return set[l.releasesKey().Sort], err
}

// LogRelease adds to that log.
func (l Ledger) LogRelease(ctx context.Context, a Action) error {
	for {
		log, err := l.Releases(ctx)
		if err == nil {
			err = l.save(ctx, l.releasesKey(), l.releasesKey().Sort, new(log.With(a)))
		}
		if !errors.Is(err, ErrConflict) {
			return err
		}
	}
}
