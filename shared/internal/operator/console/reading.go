package console

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

const (
	// A search is cached for keepReading, but only if it took at least slowReading.
	slowReading = 2 * time.Second
	keepReading = 5 * time.Minute
)

// reading is the result of one search of the archive.
type reading[T any] struct {
	rows   []T
	damage ops.Damage
	notes  []string
	at     time.Time
	// filter is the filter that the search used. It is kept because a relative time, such as 2h, would parse differently later.
	filter ops.Filter
	key    readingKey
}

type readingKey struct {
	search string
	// masks is the version of the masks that were applied. No masks are applied if the values were revealed.
	masks string
	// epoch is changes.epoch at the time of the search, so that any change invalidates the cache.
	epoch int64
}

// lastReading caches the last slow search, so that turning a page or going back does not read a large archive again. Any other
// request reads the archive afresh.
type lastReading[T any] struct{ kept atomic.Pointer[reading[T]] }

func (l *lastReading[T]) get(r *http.Request, key readingKey, f ops.Filter, read func(context.Context, ops.Filter) ([]T, ops.Damage, error)) (*reading[T], error) {
	asked := r.Header.Get("Cache-Control") // load.js sets it on Back and on a reload
	reuse := asked == "max-stale" || (asked == "" && r.URL.Query().Has("page"))
	if kept := l.kept.Load(); reuse && kept != nil && kept.key == key && time.Since(kept.at) < keepReading {
		return kept, nil
	}
	l.kept.Store(nil)
	fresh := &reading[T]{at: time.Now(), filter: f, key: key}
	var err error
	if fresh.rows, fresh.damage, err = read(r.Context(), f); err != nil {
		return fresh, err
	}
	if fresh.notes = f.Notes(len(fresh.rows)); time.Since(fresh.at) >= slowReading {
		l.kept.Store(fresh)
	}
	return fresh, nil
}

func (c *Console) keyOf(s search, v ops.View) readingKey {
	return readingKey{s.URL(""), v.MasksVersion(), c.changes.epoch.Load()}
}
