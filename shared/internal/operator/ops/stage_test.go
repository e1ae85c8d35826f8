package ops

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/require"
)

func TestACallThatGetsNoAnswerEnds(t *testing.T) {
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	defer silent.Close()
	cfg, err := Target{Stage: LocalStage, Endpoint: silent.URL}.config(t.Context())
	require.NoError(t, err)
	cfg.RetryMaxAttempts = 1
	_, err = sqs.NewFromConfig(withSilenceLimit(cfg, 50*time.Millisecond)).ListQueues(t.Context(), &sqs.ListQueuesInput{})
	require.ErrorContains(t, err, "time")
}
