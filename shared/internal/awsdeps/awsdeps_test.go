package awsdeps_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/settings"
)

// connect returns a function's dependencies, whose calls all go to handler.
func connect(t *testing.T, handler http.HandlerFunc) awsdeps.Deps {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_REGION": "us-east-1", "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_LAMBDA_FUNCTION_NAME": "f", "_X_AMZN_TRACE_ID": "Root=1;Lineage=a:15",
	} {
		t.Setenv(name, value)
	}
	deps, err := awsdeps.Connect(t.Context(), settings.Stage{})
	require.NoError(t, err)
	return deps
}

func TestConnectionsAreKeptForTheNextRoundOfParallelCalls(t *testing.T) {
	deps := connect(t, http.NotFound)
	client := deps.SQS.API.(*sqs.Client).Options().HTTPClient.(*awshttp.BuildableClient)
	assert.Equal(t, 100, client.GetTransport().MaxIdleConnsPerHost)
}

func TestSidingsOwnSendsStartANewChain(t *testing.T) {
	traces := make(chan string, 1)
	world := connect(t, func(w http.ResponseWriter, r *http.Request) {
		traces <- r.Header.Get("X-Amzn-Trace-Id")
		_, _ = w.Write([]byte("{}"))
	})

	_, err := world.SQS.API.(*sqs.Client).ListQueues(t.Context(), &sqs.ListQueuesInput{})
	require.NoError(t, err)
	assert.Empty(t, <-traces)

	_, err = world.SQS.API.(*sqs.Client).ListQueues(t.Context(), &sqs.ListQueuesInput{}, func(o *sqs.Options) { o.APIOptions = nil })
	require.NoError(t, err)
	assert.NotEmpty(t, <-traces, "a plain client passes it on")
}
