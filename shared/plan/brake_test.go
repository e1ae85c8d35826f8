package plan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestBrake(t *testing.T) {
	for retry, want := range map[string]time.Duration{
		"{}":                            time.Hour,
		"{brake: 10s}":                  10 * time.Second,
		"{brake: 0s}":                   0,
		"{attempts: 1}":                 0,
		"{attempts: 1, brake: 5m}":      5 * time.Minute,
		"{max_outage: 10m}":             10 * time.Minute,
		"{max_outage: 0s}":              0,
		"{max_outage: 10m, brake: 10m}": 10 * time.Minute,
	} {
		assert.Equal(t, want, consumer(t, "retry: "+retry).Handling.Retry.Brake, retry)
	}
}

// Owners of existing queues set their redrive policies by hand.
func TestTheBrakeNeedsNoMoreReceives(t *testing.T) {
	for _, source := range []string{"sqs: {}", "sqs: {fifo: true}", anyKafka} {
		on, off := consumer(t, source), consumer(t, source, "retry: {brake: 0s}")
		assert.Equal(t, off.Retry, on.Retry, source)
		assert.Equal(t, off.SQS, on.SQS, source)
	}
}

func TestBrakeRefusals(t *testing.T) {
	for _, r := range []refusal{
		{"retry: {brake: 11m, max_outage: 10m}", "retry.brake", "longer than max_outage (10m)"},
		{"retry: {brake: 1s, max_outage: 0s}", "retry.brake", "lower it or raise max_outage"},
		{"retry: {brake: 15d}", "retry.brake", "to 14d"},
		{"retry: {brake: 30}", "retry.brake", "needs a unit"},
		{"retry: {brake: 1h, max_outage: soon}", "retry.max_outage", "soon"},
	} {
		r.check(t, withConsumer(r.text), 4, "consumers.a."+r.field)
	}
}

func TestRetryAgeCoversOneWaitWhereLongWaitsAreSentAgain(t *testing.T) {
	const slow = "retry: {attempts: 5, backoff: {fixed: 2h}}"
	assert.Equal(t, 34*time.Minute, consumer(t, slow, "visibility: 2m").Alarms.RetryAge)
	assert.Greater(t, consumer(t, slow, anyKafka).Alarms.RetryAge, 8*time.Hour)
}

func TestDefaultPackIsAsDocumented(t *testing.T) {
	assert.Equal(t, 17, consumer(t, anyKafka).Pack)
}
