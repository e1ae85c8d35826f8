package secrets

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/settings"
)

var token = settings.Secret{Parameter: "token"}

func TestRunsShareOneRequestUntilTheValueExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		requests := 0
		c := newCache(func(context.Context, settings.Secret) (string, error) {
			time.Sleep(time.Second)
			requests++
			return strconv.Itoa(requests), nil
		})
		for _, want := range []string{"1", "1", "2"} {
			var runs sync.WaitGroup
			for range 20 {
				runs.Go(func() {
					got, err := c.get(t.Context(), token)
					assert.NoError(t, err)
					assert.Equal(t, want, got)
				})
			}
			runs.Wait()
			time.Sleep(3 * time.Minute)
		}
	})
}

func TestAFailureIsNotCached(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failure := errors.New("down")
		c := newCache(func(context.Context, settings.Secret) (string, error) { return "value", failure })
		_, err := c.get(t.Context(), token)
		require.ErrorIs(t, err, failure)
		failure = nil
		got, err := c.get(t.Context(), token)
		require.NoError(t, err)
		assert.Equal(t, "value", got)
	})
}

func TestARunGivesUpOnASlowStoreBeforeItTimesOutAndOthersStillGetTheValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		c := newCache(func(ctx context.Context, _ settings.Secret) (string, error) {
			time.Sleep(3 * time.Second)
			return "value", ctx.Err()
		})
		run, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := c.get(run, token)
		require.Error(t, err)
		require.NoError(t, run.Err())

		got, err := c.get(t.Context(), token)
		require.NoError(t, err)
		assert.Equal(t, "value", got)
		assert.Equal(t, 3*time.Second, time.Since(start))
	})
}
