package dynamo

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASweepReportsAnItemThatExpired(t *testing.T) {
	const item = `{"gone":{"N":"100"},"id":{"S":"a"}}`
	stored, seen := item, []Change{}
	c := &Changes{
		// One answer does for every call.
		Emulator: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(w, `{"Table":{"KeySchema":[{"AttributeName":"id"}]},"TimeToLiveDescription":{"AttributeName":"gone"},"Item":%s}`, stored)
		}),
		Streams: map[string]func(Change){"t": func(c Change) { seen = append(seen, c) }},
	}
	put := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(`{"TableName":"t","Item":`+item+`}`))
	put.Header.Set("X-Amz-Target", "DynamoDB_20120810.PutItem")
	c.ServeHTTP(httptest.NewRecorder(), put)
	c.Sweep(t.Context(), time.Unix(101, 0))
	require.Len(t, seen, 1, "the emulator has not deleted it yet")

	stored = "null"
	c.Sweep(t.Context(), time.Unix(102, 0))
	assert.Equal(t, []Change{{Keys: []byte(`{"id":{"S":"a"}}`), OldImage: []byte(item), Expired: true}}, seen[1:])
}
