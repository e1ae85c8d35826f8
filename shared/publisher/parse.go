package publisher

import (
	"errors"
	"fmt"
	"time"

	"github.com/siding-dlq/siding/shared/internal/duration"
)

// ParseDelay reads a duration such as 30m or 7d, or an RFC 3339 time, as a
// [Message]'s Delay or At.
func ParseDelay(text string) (delay time.Duration, at time.Time, err error) {
	if at, err = time.Parse(time.RFC3339, text); err == nil {
		return 0, at, nil
	}
	if delay, err = duration.Parse(text); err != nil {
		return 0, time.Time{}, fmt.Errorf("%w, nor a time such as 2027-01-31T09:00:00Z", err)
	}
	return delay, time.Time{}, nil
}

// ParseTTL reads a duration as a [Message]'s TTL. It refuses zero, because a zero TTL would mean that the message never
// expires.
func ParseTTL(text string) (time.Duration, error) {
	ttl, err := duration.Parse(text)
	if err == nil && ttl == 0 {
		err = errors.New("it must be more than zero; leave it out for none")
	}
	return ttl, err
}
