package mappings_test

import (
	"context"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/emulate/mappings"
)

func TestStates(t *testing.T) {
	var minutes atomic.Int64
	server := mappings.New(func() time.Time { return time.Unix(60*minutes.Load(), 0) })
	server.SetTransitionTime(time.Minute)
	m := server.Add(mappings.Config{FunctionArn: "arn:aws:lambda:us-east-1:000000000000:function:f", Topics: []string{"t"}})
	endpoint := httptest.NewServer(server)
	defer endpoint.Close()
	client := lambda.New(lambda.Options{Region: "us-east-1", BaseEndpoint: &endpoint.URL, Credentials: aws.AnonymousCredentials{}})

	get := func() *lambda.GetEventSourceMappingOutput {
		out, err := client.GetEventSourceMapping(t.Context(), &lambda.GetEventSourceMappingInput{UUID: &m.UUID})
		require.NoError(t, err)
		return out
	}
	set := func(enabled bool) error {
		_, err := client.UpdateEventSourceMapping(t.Context(), &lambda.UpdateEventSourceMappingInput{UUID: &m.UUID, Enabled: &enabled})
		return err
	}
	passes := func(transition, end string) {
		t.Helper()
		assert.Equal(t, transition, *get().State)
		require.ErrorAs(t, set(true), new(*types.ResourceInUseException))
		minutes.Add(1)
		assert.Equal(t, end, *get().State)
	}
	passes("Creating", "Enabled")
	require.NoError(t, set(false))
	passes("Disabling", "Disabled")
	m.Deploy(time.Minute)
	passes("Updating", "Enabled")
	assert.EqualValues(t, 120, get().LastModified.Unix())
	m.Disable("a reason")
	assert.Equal(t, "a reason", *get().StateTransitionReason)
	require.NoError(t, set(true))
	passes("Enabling", "Enabled")

	assert.Equal(t, "No records processed", *get().LastProcessingResult)
	for want, err := range map[string]error{"OK": nil, "PROBLEM: Function call failed": assert.AnError} {
		_, _ = m.Observe(func(context.Context, []byte) ([]byte, error) { return nil, err })(t.Context(), nil)
		assert.Equal(t, want, *get().LastProcessingResult)
	}
	m.Report(mappings.Status{LastProcessingResult: "PROBLEM: Connection error"})
	assert.Equal(t, []string{"Enabled", "PROBLEM: Connection error"}, []string{*get().State, *get().LastProcessingResult})
}
