package secrets

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	lifetime     = 5 * time.Minute
	fetchTimeout = 10 * time.Second
)

// cache keeps each value for its lifetime. Concurrent runs that need the same secret share one request.
type cache struct {
	fetch    func(context.Context, settings.Secret) (string, error)
	requests singleflight.Group

	mu      sync.Mutex
	entries map[settings.Secret]entry
}

type entry struct {
	value   string
	expires time.Time
}

func newCache(fetch func(context.Context, settings.Secret) (string, error)) *cache {
	return &cache{fetch: fetch, entries: map[settings.Secret]entry{}}
}

func (c *cache) get(ctx context.Context, secret settings.Secret) (string, error) {
	c.mu.Lock()
	cached := c.entries[secret]
	c.mu.Unlock()
	if time.Now().Before(cached.expires) {
		return cached.value, nil
	}
	answer := c.requests.DoChan(secret.ARN+secret.Parameter, func() (any, error) { return c.refresh(ctx, secret) })
	// Give up before the run times out, as a timeout would spend one of the message's attempts.
	waiting, cancel := awsdeps.WithHalfDeadline(ctx)
	defer cancel()
	select {
	case got := <-answer:
		return got.Val.(string), got.Err
	case <-waiting.Done():
		return "", waiting.Err()
	}
}

// refresh fetches and caches a secret. It continues after the run that started it ends, as other runs may be waiting for the
// value.
func (c *cache) refresh(ctx context.Context, secret settings.Secret) (string, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fetchTimeout)
	defer cancel()
	value, err := c.fetch(ctx, secret)
	if err != nil {
		return "", err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// Round(0) strips the monotonic clock reading, as that clock may stop while Lambda freezes the process.
	c.entries[secret] = entry{value, time.Now().Round(0).Add(lifetime)}
	return value, nil
}
