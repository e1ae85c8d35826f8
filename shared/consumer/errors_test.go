package consumer_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumertest"
)

// errorList exposes its errors through As and Unwrap, as go-multierror does.
type errorList struct{ first, rest error }

func (l errorList) Error() string      { return "several errors" }
func (l errorList) As(target any) bool { return errors.As(l.first, target) }
func (l errorList) Unwrap() error      { return l.rest }

func TestTheMostPatientOfJoinedErrorsDecides(t *testing.T) {
	runsAfter := func(err error) []time.Duration {
		settings := consumertest.WithSettings("retry: {attempts: 2, backoff: {fixed: 7s}, max_outage: 1s}")
		return consumertest.New(t, failing(err, "m"), settings).Run(consumertest.Message{Body: "m"})[0].Runs
	}
	same := func(a []time.Duration, got error) {
		t.Helper()
		b := runsAfter(got)
		if assert.Len(t, b, len(a), "%#v", got) {
			assert.InDelta(t, a[len(a)-1].Seconds(), b[len(b)-1].Seconds(), 2)
		}
	}
	rising := []error{
		errBoom,
		consumer.Permanent(consumer.Unavailable(errBoom)), // the outermost decides a chain
		consumer.RetryAfter(time.Minute, errBoom),
		fmt.Errorf("wrapped: %w", consumer.RetryAfter(time.Hour, errBoom)),
		consumer.Unavailable(errBoom),
	}
	for i, winner := range rising {
		alone := runsAfter(winner)
		for _, loser := range rising[:i] {
			same(alone, errors.Join(winner, loser))
			same(alone, errors.Join(loser, winner))
			same(alone, fmt.Errorf("%w and %w", loser, errors.Join(loser, winner)))
			same(alone, errorList{winner, loser})
			same(alone, errorList{loser, winner})
		}
	}
	assert.Len(t, runsAfter(consumer.Permanent(errors.Join(rising...))), 1)
}
