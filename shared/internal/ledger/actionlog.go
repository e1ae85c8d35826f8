package ledger

import (
	"context"
	"errors"

	"github.com/siding-dlq/siding/shared/settings"
)

// Each consumer has two logs for operator actions that are not about one letter. One has pauses and resumes, and the other has
// releases of blocked keys. Each log is one row in the format of a status row, and never expires.
const (
	pausesSort   = "-"
	releasesSort = "releases"
)

// ActionRelease is an operator's release of a blocked key.
const ActionRelease ActionKind = "release"

// Pauses returns the latest pauses and resumes of the consumer, oldest first.
func (l Ledger) Pauses(ctx context.Context) ([]Action, error) {
	record, err := l.readActionLog(ctx, pausesSort)
	return record.Log, err
}

// LogPause records a pause or a resume.
func (l Ledger) LogPause(ctx context.Context, a Action) error { return l.logAction(ctx, pausesSort, a) }

// Releases returns a record whose Log has the latest releases of blocked keys.
func (l Ledger) Releases(ctx context.Context) (ReplayRecord, error) {
	return l.readActionLog(ctx, releasesSort)
}

// LogRelease records the release of a blocked key.
func (l Ledger) LogRelease(ctx context.Context, a Action) error {
	return l.logAction(ctx, releasesSort, a)
}

func (l Ledger) readActionLog(ctx context.Context, sort string) (ReplayRecord, error) {
	set := recordSet{}
	err := set.readStatuses(l.get(ctx, []Key{l.key(settings.ActionLogRows, "", sort)}), nil)
	return set[sort], err
}

func (l Ledger) logAction(ctx context.Context, sort string, a Action) error {
	for {
		record, err := l.readActionLog(ctx, sort)
		if err == nil {
			err = l.save(ctx, l.key(settings.ActionLogRows, "", sort), sort, new(record.With(a)))
		}
		if !errors.Is(err, ErrConflict) {
			return err
		}
	}
}
