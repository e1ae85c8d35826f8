package scan

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/archive"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// scanned returns a session that has scanned a queue of n messages, in groups of three.
func scanned(t *testing.T, name string, n int) (*fakesqs.Server, *Session, Coverage) {
	t.Helper()
	server, fifo := fakesqs.New(fakesqs.Options{}), settings.IsFIFO(name)
	q := Queue{Queue: settings.Queue{URL: name, ARN: fakesqs.ARN(name), FIFO: fifo}, Client: server.Client()}
	attributes := map[string]string{}
	if fifo {
		attributes["FifoQueue"] = "true"
	}
	require.NoError(t, server.CreateQueue(t.Context(), name, attributes))
	for i := range n {
		m := message.Message{Body: fmt.Sprint(i), Key: fmt.Sprint(i / 3), Attributes: message.Attributes{{Name: "raw", Type: "Binary", Value: "\x00\xff"}}}
		require.NoError(t, q.batches().Send(t.Context(), name, []sqsio.Outgoing{sqsio.OutgoingOf(m, fifo)})[0].Err)
	}
	f, err := Create(t.TempDir(), q)
	require.NoError(t, err)
	s, err := Begin(t.Context(), q, *f)
	require.NoError(t, err)
	seen, err := s.Scan(t.Context())
	require.NoError(t, err)
	return server, s, seen
}

func TestMessagesStayHiddenAMinuteAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, s, _ := scanned(t, "dlq", 25)
		hiddenAndReady := func() []int {
			d, err := s.depth(t.Context())
			require.NoError(t, err)
			return []int{d.InFlight, d.Ready}
		}
		var stored message.Message
		for l, err := range s.folder.Archive.Letters(t.Context(), archive.Query{}) {
			require.NoError(t, err)
			stored = l.Message
		}
		_, err := Begin(t.Context(), s.queue, s.folder)
		require.ErrorContains(t, err, "another scan or replay is using")

		time.Sleep(10 * time.Minute)
		assert.Equal(t, []int{25, 0}, hiddenAndReady())
		require.NoError(t, s.CheckReceived(stored))
		altered := stored
		altered.Body += " "
		require.ErrorContains(t, s.CheckReceived(altered), "differs from the message in the queue")

		server.SetHook(func(call fakesqs.Call) fakesqs.Fault {
			return fakesqs.Fault{Fail: call.Action == "ChangeMessageVisibilityBatch"}
		})
		time.Sleep(HideFor)
		assert.Equal(t, []int{0, 25}, hiddenAndReady())
		require.ErrorContains(t, s.CheckReceived(stored), "could not be kept hidden")
		require.NoError(t, s.Close(t.Context()))
	})
}

func TestShortFIFOGroupsAreSeenWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, s, seen := scanned(t, "dlq.fifo", 300)
		assert.Equal(t, "saw all 300 messages", seen.Describe())
		require.NoError(t, s.Close(t.Context()))
	})
}

func TestAQueuePastTheInFlightLimitSaysSo(t *testing.T) {
	seen := coverageOf(maxInFlight, sqsio.Depth{Ready: 150_000}, sqsio.Depth{Ready: 30_000, InFlight: maxInFlight}, false)
	assert.Contains(t, seen.Describe(), "saw 120000 of about 150000 messages, because SQS lets about 120,000")
	assert.True(t, seen.Lasting())
}

func TestAURLOrAnARNGivesTheRegion(t *testing.T) {
	const china = "https://sqs.cn-north-1.amazonaws.com.cn/111122223333/dlq"
	for queue, want := range map[string][2]string{
		"arn:aws-cn:sqs:cn-north-1:111122223333:dlq": {"cn-north-1", china},
		china: {"cn-north-1", china},
		"https://us-gov-west-1.queue.amazonaws.com/1/dlq": {"us-gov-west-1", "https://us-gov-west-1.queue.amazonaws.com/1/dlq"},
	} {
		q, err := locate(t.Context(), aws.Config{Region: "eu-west-1"}, queue) // makes no call
		require.NoError(t, err)
		assert.Equal(t, want, [2]string{q.Client.Options().Region, q.URL})
	}
}
