package local_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/local"
)

func TestAttachRunsWhatWasDeployed(t *testing.T) {
	t.Parallel()
	queues := fakesqs.New(fakesqs.Options{})
	q, err := queues.Client().CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: aws.String("deployed")})
	require.NoError(t, err)
	mux := http.NewServeMux()
	mux.Handle("POST /{$}", queues)
	mux.HandleFunc("GET /2015-03-31/functions/", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, `{"Configuration":{"FunctionArn":"arn:aws:lambda:us-east-1:123456789012:function:f",
			"Timeout":30, "MemorySize":768, "Environment":{"Variables":{"GREETING":"as deployed"}}}}`)
	})
	mux.HandleFunc("GET /2015-03-31/event-source-mappings", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("FunctionName") == "siding-test-probe" {
			_, _ = fmt.Fprintf(w, `{"EventSourceMappings":[{"EventSourceArn":%q, "BatchSize":1}]}`, fakesqs.ARN("deployed"))
		}
	})
	emulator := httptest.NewServer(mux)
	defer emulator.Close()

	f := &fixture{}
	f.Stack, err = local.Attach(t.Context(), emulator.URL, local.Options{Plan: probePlan(t), Progress: f})
	require.NoError(t, err)
	defer func() { assert.NoError(t, f.Close()) }()
	env := f.environment(t)
	assert.Subset(t, env, map[string]string{"GREETING": "as deployed", "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "768"})

	// The probe answers an event with a number, so a complaint shows that it got one.
	_, err = sqs.NewFromConfig(f.Config()).SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: q.QueueUrl, MessageBody: aws.String("a")})
	require.NoError(t, err)
	assert.Eventually(t, func() bool { return strings.Contains(f.logged(), "not a partial batch response") }, patience, tick)
}

func TestAttachNeedsALoopbackURL(t *testing.T) {
	_, err := local.Attach(t.Context(), "moto", local.Options{Plan: probePlan(t)})
	assert.ErrorContains(t, err, "loopback URL")
}
