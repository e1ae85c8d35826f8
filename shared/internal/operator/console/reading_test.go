package console

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

func TestOnlyASlowReadingIsKeptAndNeverPastAChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var last lastReading[int]
		readings := 0
		get := func(key readingKey, takes time.Duration, cacheControl string) int {
			got, err := last.get(&http.Request{Header: http.Header{"Cache-Control": {cacheControl}}}, key, func() (int, ops.Damage, error) {
				time.Sleep(takes)
				readings++
				return readings, nil, nil
			})
			require.NoError(t, err)
			return got.value
		}
		assert.Equal(t, 1, get(readingKey{}, 0, ""))
		assert.Equal(t, 2, get(readingKey{}, slowReading, ""))
		assert.Equal(t, 2, get(readingKey{}, slowReading, ""))
		assert.Equal(t, 3, get(readingKey{}, slowReading, "max-age=0"))
		assert.Equal(t, 4, get(readingKey{epoch: 1}, slowReading, ""))
		assert.Equal(t, 5, get(readingKey{"?key=a", 1}, slowReading, ""))
		time.Sleep(keepReading)
		assert.Equal(t, 6, get(readingKey{"?key=a", 1}, slowReading, ""))
	})
}
