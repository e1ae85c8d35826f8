package ops

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/settings"
)

// instantClock is a clock whose time passes only in Sleep, which returns at once.
type instantClock struct{ slept time.Duration }

func (c *instantClock) Now() time.Time { return time.Time{}.Add(c.slept) }

func (c *instantClock) Sleep(_ context.Context, d time.Duration) error {
	c.slept += d
	return nil
}

func TestPauseGivesUpOnAStuckMapping(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, http.MethodGet, r.Method)
		_, _ = io.WriteString(w, `{"EventSourceMappings":[{"UUID":"a","Topics":["orders"],"State":"Creating"}]}`)
	}))
	defer server.Close()
	clock := &instantClock{}
	s := &Stage{clock: clock, lambda: lambda.New(lambda.Options{Region: "us-east-1", BaseEndpoint: &server.URL})}

	_, err := s.switchMappings(t.Context(), settings.DeployedConsumer{Function: "f"}, false, func() { t.Error("nothing changed") })
	require.ErrorContains(t, err, "the mapping of orders is still Creating after 5m")
	assert.InDelta(t, MappingTimeout.Seconds(), clock.slept.Seconds(), 5)
}
