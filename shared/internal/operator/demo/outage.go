package demo

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/plan"
)

// beginOutage sends the messages whose dependency is down, and waits until every consumer holds some.
// On a busy machine the outage may end first.
func (r *run) beginOutage(ctx context.Context) error {
	if err := r.send(ctx, outageWave); err != nil {
		return err
	}
	r.printf("Sent %d messages to %s. A service that they need is down for %s.",
		len(r.messages), strings.Join(consumers, ", "), plan.FormatDuration(outage))
	for ends := time.Now().Add(outage); len(r.braked) < len(consumers) && time.Now().Before(ends); {
		if err := r.watchBrakes(ctx); err != nil {
			return err
		}
	}
	return nil
}

// watchBrakes sleeps for pollEvery, and then prints which consumers have started or stopped holding messages.
func (r *run) watchBrakes(ctx context.Context) error {
	if err := awsdeps.Sleep(ctx, pollEvery); err != nil {
		return err
	}
	brakes, err := r.stage.View(false).Brakes(ctx, "")
	if err != nil {
		return err
	}
	var on []string
	for _, b := range brakes {
		if on = append(on, b.Consumer); !slices.Contains(r.braked, b.Consumer) {
			r.printf("%s holds its failing messages: they wait, and spend no attempts.", b.Consumer)
		}
	}
	for _, consumer := range r.braked {
		if !slices.Contains(on, consumer) {
			r.printf("%s holds no more messages.", consumer)
		}
	}
	r.braked = on
	return nil
}
