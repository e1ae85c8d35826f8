package local_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/supervisor"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/settings"
)

func TestDebug(t *testing.T) {
	t.Parallel()
	p, f := probePlan(t), &fixture{}
	_, err := local.Start(t.Context(), local.Options{Plan: p, Debug: "nobody"})
	require.EqualError(t, err, `cannot debug "nobody": the consumers of stage test are brief, probe, unstartable`)

	probe := &p.Consumers[1]
	probe.Retry.Visibility = time.Second
	f.Stack, err = local.Start(t.Context(), local.Options{Plan: p, Debug: "probe", Logs: f, Progress: f})
	require.NoError(t, err)
	defer func() { assert.NoError(t, f.Close()) }()
	assert.Equal(t, probePlan(t).Consumers[1].SQS, probe.SQS, "the caller's plan is unchanged")

	f.await(t, "dlv attach", 1)
	assert.Contains(t, f.logged(), "dlv attach "+f.answer(t, "ok")+"\n")

	env := f.environment(t)
	assert.NotEmpty(t, env[supervisor.EnvOff])
	var given settings.Consumer
	require.NoError(t, json.Unmarshal([]byte(env[settings.EnvSettings]), &given))
	assert.Equal(t, time.Hour, given.Handling.Timeout)
	binary, err := os.ReadFile(filepath.Join(env["LAMBDA_TASK_ROOT"], "bootstrap"))
	require.NoError(t, err)
	source, err := filepath.Abs("testdata/probe/main.go")
	require.NoError(t, err)
	for _, text := range []string{source, "debug_info", "work=-N -l"} {
		assert.True(t, bytes.Contains(binary, []byte(text)), text)
	}

	queues, queue := sqs.NewFromConfig(f.config()), f.Endpoint()+"/"+local.Account+"/"+probe.SQS.Queue.Name
	out, err := queues.GetQueueAttributes(t.Context(), &sqs.GetQueueAttributesInput{QueueUrl: &queue, AttributeNames: []types.QueueAttributeName{"All"}})
	require.NoError(t, err)
	assert.Equal(t, "10800", out.Attributes["VisibilityTimeout"])

	// The message crashes the process, and must not stay hidden for those three hours.
	_, err = queues.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: &queue, MessageBody: aws.String("crash")})
	require.NoError(t, err)
	require.Eventually(t, func() bool { return strings.Count(f.logged(), "last words") >= 2 }, patience, tick)
}
