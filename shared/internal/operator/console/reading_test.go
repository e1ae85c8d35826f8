package console

import (
	"context"
	"net/http"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

func TestOnlyPagingAndBackReuseASlowReadingAndNeverPastAChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var last lastReading[int]
		readings, takes := 0, time.Duration(0)
		get := func(key readingKey, query, cacheControl string) int {
			r := &http.Request{URL: &url.URL{RawQuery: query}, Header: http.Header{"Cache-Control": {cacheControl}}}
			got, err := last.get(r, key, ops.Filter{}, func(context.Context, ops.Filter) ([]int, ops.Damage, error) {
				time.Sleep(takes)
				readings++
				return []int{readings}, nil, nil
			})
			require.NoError(t, err)
			return got.rows[0]
		}
		assert.Equal(t, 1, get(readingKey{}, "", ""))
		takes = slowReading
		assert.Equal(t, 2, get(readingKey{}, "page=2", ""), "a quick reading is not kept")
		assert.Equal(t, 2, get(readingKey{}, "page=3", ""))
		assert.Equal(t, 2, get(readingKey{}, "", "max-stale"))
		assert.Equal(t, 3, get(readingKey{}, "", ""), "the same search again")
		assert.Equal(t, 4, get(readingKey{}, "page=2", "no-cache"))
		assert.Equal(t, 5, get(readingKey{epoch: 1}, "page=2", ""))
		assert.Equal(t, 6, get(readingKey{search: "?key=a", epoch: 1}, "page=2", ""))
		time.Sleep(keepReading)
		assert.Equal(t, 7, get(readingKey{search: "?key=a", epoch: 1}, "page=2", ""))
		assert.Equal(t, 8, get(readingKey{search: "?key=a", masks: "others", epoch: 1}, "page=2", ""))
		assert.Equal(t, 9, get(readingKey{search: "?key=a", epoch: 1}, "page=2", ""), "a revealed reading is not shown on a masked page")
	})
}
