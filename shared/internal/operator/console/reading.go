package console

import (
	"net/http"
	"strings"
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
	value  T
	damage ops.Damage
	at     time.Time
	key    readingKey
}

type readingKey struct {
	search string
	// epoch is changes.epoch at the time of the search, so that any change invalidates the cache.
	epoch int64
}

// lastReading caches the last slow search, so that paging or going back does not read
// a large archive again. Reloading the page bypasses it.
type lastReading[T any] struct{ kept atomic.Pointer[reading[T]] }

func (l *lastReading[T]) get(r *http.Request, key readingKey, read func() (T, ops.Damage, error)) (*reading[T], error) {
	asked := r.Header.Get("Cache-Control")
	reload := strings.Contains(asked, "max-age=0") || strings.Contains(asked, "no-cache")
	if kept := l.kept.Load(); kept != nil && kept.key == key && time.Since(kept.at) < keepReading && !reload {
		return kept, nil
	}
	l.kept.Store(nil)
	fresh := &reading[T]{at: time.Now(), key: key}
	var err error
	if fresh.value, fresh.damage, err = read(); err == nil && time.Since(fresh.at) >= slowReading {
		l.kept.Store(fresh)
	}
	return fresh, err
}

func (c *Console) keyOf(s search) readingKey { return readingKey{s.URL(""), c.changes.epoch.Load()} }
