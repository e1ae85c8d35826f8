package local_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/plan"
)

// A batch whose invocation failed would stay hidden for 6 minutes, which is longer than the test waits.
func TestTheNextBatchRunsAtOnceAfterAnIdleWorkerIsKilled(t *testing.T) {
	t.Parallel()
	p, err := plan.Parse("test", "test.yaml", []byte("consumers: {worker: {handler: ./testdata/worker}}"))
	require.NoError(t, err)
	p.Archiver.Package = "./testdata/probe"
	f := &fixture{}
	f.Stack, err = local.Start(t.Context(), local.Options{Plan: p, Logs: f})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, f.Close()) })
	queues := sqs.NewFromConfig(f.config())
	queue, err := queues.GetQueueUrl(t.Context(), &sqs.GetQueueUrlInput{QueueName: &p.Consumers[0].SQS.Queue.Name})
	require.NoError(t, err)

	send := func(body string) {
		_, err := queues.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: queue.QueueUrl, MessageBody: aws.String(body)})
		require.NoError(t, err)
	}
	busy := func() bool {
		running := f.Environments(p.Consumers[0].Function.Name)
		return len(running) == 1 && running[0].Busy
	}
	awaitRun := func(body string) (worker, supervisor int) {
		require.Eventually(t, func() bool {
			_, processes, _ := strings.Cut(f.logged(), body+" ran in ")
			_, err := fmt.Sscanf(processes, "%d under %d\n", &worker, &supervisor)
			return err == nil && !busy()
		}, patience, tick, body)
		return worker, supervisor
	}

	send("first")
	worker, supervisor := awaitRun("first")
	require.NoError(t, syscall.Kill(worker, syscall.SIGKILL))
	require.Eventually(t, func() bool { return syscall.Kill(supervisor, 0) != nil }, patience, tick, "with no event, the function ends")
	send("second")
	worker, supervisor = awaitRun("second")

	// Lambda freezes an idle worker, so there it dies when an event is already on its way.
	require.NoError(t, syscall.Kill(worker, syscall.SIGSTOP))
	send("third")
	require.Eventually(t, busy, patience, tick)
	require.NoError(t, syscall.Kill(worker, syscall.SIGKILL))
	_, same := awaitRun("third")
	assert.Equal(t, supervisor, same)

	send("fourth")
	awaitRun("fourth")
	assert.Equal(t, 4, strings.Count(f.logged(), " ran in "))
}
