package awsdeps_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/settings"
)

func TestSidingsOwnSendsStartANewChain(t *testing.T) {
	traces := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		traces <- r.Header.Get("X-Amzn-Trace-Id")
		_, _ = w.Write([]byte("{}"))
	}))
	defer server.Close()
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_REGION": "us-east-1", "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_LAMBDA_FUNCTION_NAME": "f", "_X_AMZN_TRACE_ID": "Root=1;Lineage=a:15",
	} {
		t.Setenv(name, value)
	}
	world, err := awsdeps.Connect(t.Context(), settings.Stage{})
	require.NoError(t, err)

	_, err = world.SQS.API.(*sqs.Client).ListQueues(t.Context(), &sqs.ListQueuesInput{})
	require.NoError(t, err)
	assert.Empty(t, <-traces)

	_, err = world.SQS.API.(*sqs.Client).ListQueues(t.Context(), &sqs.ListQueuesInput{}, func(o *sqs.Options) { o.APIOptions = nil })
	require.NoError(t, err)
	assert.NotEmpty(t, <-traces, "a plain client passes it on")
}
