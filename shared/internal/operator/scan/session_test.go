package scan

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/archive"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// begun returns a session on a queue of n messages, in groups of three.
func begun(t *testing.T, name string, n int) (*fakesqs.Server, *Session) {
	t.Helper()
	server, fifo := fakesqs.New(fakesqs.Options{}), settings.IsFIFO(name)
	q := Queue{Queue: settings.Queue{URL: name, ARN: fakesqs.ARN(name), FIFO: fifo}}
	q.Client = sqs.New(server.Client().Options(), func(o *sqs.Options) { o.Retryer = retry.NewStandard() })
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
	return server, s
}

func scanned(t *testing.T, name string, n int) (*fakesqs.Server, *Session, Coverage) {
	t.Helper()
	server, s := begun(t, name, n)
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

func TestAFIFOQueueGetsNoMoreCallsThanItAllows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fakesqs.New(fakesqs.Options{})
		require.NoError(t, server.CreateQueue(t.Context(), "dlq.fifo", map[string]string{"FifoQueue": "true"}))
		o := server.Client().Options()
		q, err := Find(t.Context(), aws.Config{Region: o.Region, BaseEndpoint: o.BaseEndpoint, HTTPClient: o.HTTPClient}, "dlq.fifo")
		require.NoError(t, err)
		messages := make([]sqsio.Outgoing, 3500)
		for i := range messages {
			messages[i] = sqsio.OutgoingOf(message.Message{Body: "{}", Key: fmt.Sprint(i)}, true)
		}
		sqsio.Client{API: server.Client()}.Send(t.Context(), q.URL, messages)

		var calls sync.Map
		server.SetHook(func(call fakesqs.Call) fakesqs.Fault {
			inThisSecond, _ := calls.LoadOrStore(fmt.Sprint(call.Action, time.Now().Unix()), new(atomic.Int32))
			assert.LessOrEqual(t, inThisSecond.(*atomic.Int32).Add(1), int32(300), call.Action)
			return fakesqs.Fault{}
		})
		f, err := Create(t.TempDir(), q)
		require.NoError(t, err)
		s, err := Begin(t.Context(), q, *f)
		require.NoError(t, err)
		seen, err := s.Scan(t.Context())
		require.NoError(t, errors.Join(err, s.Close(t.Context())))
		assert.Equal(t, len(messages), seen.Seen)
	})
}

func TestShortFIFOGroupsAreSeenWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, s, seen := scanned(t, "dlq.fifo", 300)
		assert.Equal(t, "saw all 300 messages", seen.Describe())
		require.NoError(t, s.Close(t.Context()))
	})
}

func TestALostReplyIsNotBlamedOnAnotherReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, s := begun(t, "dlq", 10)
		defer s.Close(t.Context())
		var receives atomic.Int32
		server.SetHook(func(call fakesqs.Call) fakesqs.Fault {
			if call.Action != "ReceiveMessage" {
				return fakesqs.Fault{}
			}
			n := receives.Add(1)
			if n > 1 {
				time.Sleep(time.Millisecond) // so that the first gets the messages
			}
			return fakesqs.Fault{LoseReply: n == 1}
		})
		seen, err := s.Scan(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []any{0, whyLostReply, true}, []any{seen.Seen, seen.Why, seen.Hidden()})
	})
}

func TestRepeatedMessagesDoNotEndAScan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, s, _ := scanned(t, "dlq", 200)
		defer s.Close(t.Context())
		_, err := s.hidden.hide(t.Context(), s.hidden.dueWithin(HideFor), 0)
		require.NoError(t, err)
		require.NoError(t, sqsio.Client{API: server.Client()}.Send(t.Context(), "dlq", []sqsio.Outgoing{{Body: "new"}})[0].Err)
		_, err = s.Poll(t.Context())
		require.NoError(t, err)
		d, err := s.depth(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []int{201, 0}, []int{s.hidden.count(), d.Ready})
	})
}

func TestMessagesThatReappearJustBeforeTheCountAreWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, s := begun(t, "dlq", 5)
		defer s.Close(t.Context())
		_, _, err := s.queue.batches().Receive(t.Context(), "dlq", "", HideFor)
		require.NoError(t, err)
		var counts atomic.Int32
		server.SetHook(func(call fakesqs.Call) fakesqs.Fault {
			if call.Action == "GetQueueAttributes" && counts.Add(1) == 2 {
				time.Sleep(HideFor)
			}
			return fakesqs.Fault{}
		})
		seen, err := s.Scan(t.Context())
		require.NoError(t, err)
		assert.True(t, seen.Hidden(), seen.Describe())
	})
}

func TestArrivalsDoNotMakeUpForHiddenMessages(t *testing.T) {
	seen := coverageOf(105, sqsio.Depth{Ready: 90, InFlight: 10}, sqsio.Depth{InFlight: 115}, false)
	assert.Contains(t, seen.Describe(), "saw 105 of about 115 messages, because another reader")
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
