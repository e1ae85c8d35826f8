package consumertest_test

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumertest"
)

func alwaysFail(context.Context, consumer.Message[order]) error { return errors.New("boom") }

func TestAMalformedBodyHasNoRuns(t *testing.T) {
	got := consumertest.New(t, alwaysFail).Run(consumertest.Message{Body: "{"})
	assert.NotNil(t, got[0].Letter)
	assert.Empty(t, got[0].Runs)
}

func TestSettingsInAnyYAMLStyle(t *testing.T) {
	for _, settings := range []string{
		"{timeout: 100ms, retry: {attempts: 5}}",
		"timeout: 100ms\nretry:\n  attempts: 5",
		"\n  # indented\r\n  retry: {attempts: 5}\r\n",
	} {
		got := consumertest.New(t, alwaysFail, consumertest.WithSettings(settings)).Run(consumertest.Message{Body: "{}"})
		assert.Len(t, got[0].Runs, 5, settings)
	}
}

// shopSeenWith returns the SHOP_NAME that a handler sees when its stage sets the given one.
func shopSeenWith(t *testing.T, name string) (seen string) {
	t.Helper()
	consumertest.New(t, func(context.Context, consumer.Message[order]) error {
		time.Sleep(5 * time.Millisecond) // so that parallel tests overlap
		seen = os.Getenv("SHOP_NAME")
		return nil
	}, consumertest.WithSettings("environment: {SHOP_NAME: "+name+"}")).Run(consumertest.Message{Body: "{}"})
	return seen
}

func TestParallelTestsEachSeeTheirStagesEnvironment(t *testing.T) {
	t.Cleanup(func() {
		_, left := os.LookupEnv("SHOP_NAME")
		assert.False(t, left)
	})
	for _, name := range []string{"north", "south", "north", "east"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assert.Equal(t, name, shopSeenWith(t, name))
		})
	}
}

func TestAVariableThatTheTestSetIsKept(t *testing.T) {
	t.Setenv("SHOP_NAME", "fake")
	assert.Equal(t, "fake", shopSeenWith(t, "real"))
	assert.Equal(t, "fake", os.Getenv("SHOP_NAME"))
}
