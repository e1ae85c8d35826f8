package ops

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/settings"
)

func TestOneListingOfMappingsSaysWhetherAReplayWouldBeRead(t *testing.T) {
	t.Parallel()
	const retryQueue = "arn:aws:sqs:us-east-1:000000000000:retry"
	for state, want := range map[string]error{"Enabled": nil, "Disabling": ErrPaused, "Disabled": ErrPaused, "Deleting": ErrNoMapping} {
		var listings atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			listings.Add(1)
			_, _ = fmt.Fprintf(w, `{"EventSourceMappings":[{"UUID":"a","EventSourceArn":%q,"State":%q}]}`, retryQueue, state)
		}))
		t.Cleanup(server.Close)
		s := &Stage{lambda: lambda.New(lambda.Options{Region: "us-east-1", BaseEndpoint: &server.URL})}
		s.Consumers = []settings.DeployedConsumer{{Name: "pay", Function: "f", Queues: settings.Queues{Retry: settings.Queue{ARN: retryQueue}}}}

		assert.ErrorIs(t, s.checkReading(t.Context(), "pay"), want, state)
		assert.EqualValues(t, 1, listings.Load(), state)
	}
}
