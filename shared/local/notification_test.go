package local_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/plan"
)

func TestANewCauseIsPrinted(t *testing.T) {
	t.Parallel()
	p, err := plan.Parse("test", "test.yaml", []byte("consumers: {probe: {handler: ./testdata/probe}}"))
	require.NoError(t, err)
	p.Consumers[0].ArchiveMapping.Window = 0
	f := &fixture{}
	f.Stack, err = local.Start(t.Context(), local.Options{Plan: p, Dir: ".", Notifications: f})
	require.NoError(t, err)
	defer func() { assert.NoError(t, f.Close()) }()

	dlq := f.Endpoint() + "/" + local.Account + "/" + p.Consumers[0].DLQ.Name
	_, err = sqs.NewFromConfig(f.config()).SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: &dlq, MessageBody: new("x")})
	require.NoError(t, err)
	f.await(t, "Notification: New cause of dead letters in probe (test)\n\nConsumer: probe\nReason: redriven\n", 1)
}
