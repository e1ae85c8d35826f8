package publisher

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/settings"
)

// snsStub answers PublishBatch. It fails the entry "refused", and leaves "ignored" out.
type snsStub struct {
	mu    sync.Mutex
	calls [][]string
	// last has the fields of the latest entry.
	last func(field string) string
}

func (s *snsStub) Do(r *http.Request) (*http.Response, error) {
	if err := r.ParseForm(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var bodies []string
	var successful, failed string
	for n := 1; r.Form.Has(fmt.Sprintf("PublishBatchRequestEntries.member.%d.Id", n)); n++ {
		prefix := fmt.Sprintf("PublishBatchRequestEntries.member.%d.", n)
		s.last = func(field string) string { return r.Form.Get(prefix + field) }
		bodies = append(bodies, s.last("Message"))
		switch id := s.last("Id"); s.last("Message") {
		case "refused":
			failed += "<member><Id>" + id + "</Id><Code>InternalError</Code><SenderFault>false</SenderFault></member>"
		case "ignored":
		default:
			successful += "<member><Id>" + id + "</Id><MessageId>sns-" + id + "</MessageId></member>"
		}
	}
	s.calls = append(s.calls, bodies)
	w := httptest.NewRecorder()
	fmt.Fprintf(w, "<PublishBatchResponse><PublishBatchResult><Successful>%s</Successful><Failed>%s</Failed></PublishBatchResult></PublishBatchResponse>", successful, failed)
	return w.Result(), nil
}

func publishTo(t *testing.T, name string, intake settings.Intake, messages ...Message) (*snsStub, []Result, error) {
	stub := &snsStub{}
	target := settings.Target{TopicARN: "arn:aws:sns:us-east-1:000000000000:" + name, Intake: intake}
	results, err := New(configOf(stub), settings.Targets{ByName: map[string]settings.Target{"t": target}}).PublishBatch(t.Context(), "t", messages)
	return stub, results, err
}

func TestATopicBatchesByCountAndBytes(t *testing.T) {
	for _, c := range []struct{ messages, bytes, calls int }{{25, 10, 3}, {5, 100 << 10, 3}, {2, MaxTopicBytes, 2}} {
		stub, results, err := publishTo(t, "t", settings.Intake{}, slices.Repeat([]Message{{Body: strings.Repeat("x", c.bytes)}}, c.messages)...)
		require.NoError(t, err)
		assert.Len(t, stub.calls, c.calls)
		for i, r := range results {
			assert.Equal(t, Result{ID: fmt.Sprint("sns-", i)}, r)
		}
	}
	_, _, err := publishTo(t, "t", settings.Intake{}, Message{Body: strings.Repeat("x", MaxTopicBytes+1)})
	require.ErrorIs(t, err, ErrTooLarge)
}

// slowClient takes a second for each call.
type slowClient struct{ aws.HTTPClient }

func (c slowClient) Do(r *http.Request) (*http.Response, error) {
	time.Sleep(time.Second)
	return c.HTTPClient.Do(r)
}

func TestATopicsBatchesGoAtOnceAndEachKeyInOrder(t *testing.T) {
	// 160 messages make 16 batches. On 40 keys of a FIFO topic, each key needs four round trips.
	for name, roundTrips := range map[string]time.Duration{"t": 1, "t.fifo": 4} {
		synctest.Test(t, func(t *testing.T) {
			var messages []Message
			for i := range 160 {
				messages = append(messages, Message{Key: fmt.Sprint(i / 4), Body: fmt.Sprint(i % 4)})
			}
			stub, began := &snsStub{}, time.Now()
			targets := settings.Targets{ByName: map[string]settings.Target{"t": {TopicARN: "arn:aws:sns:us-east-1:000000000000:" + name}}}
			results, err := New(configOf(slowClient{stub}), targets).PublishBatch(t.Context(), "t", messages)
			require.NoError(t, err)
			for i, r := range results {
				assert.Equal(t, Result{ID: fmt.Sprint("sns-", i)}, r)
			}
			assert.Equal(t, roundTrips, time.Since(began)/time.Second)
			assert.Equal(t, name == "t.fifo", slices.IsSorted(slices.Concat(stub.calls...)))
		})
	}
}

func TestOnlyWhatSNSConfirmsHasAnID(t *testing.T) {
	_, results, err := publishTo(t, "t", settings.Intake{}, Message{Body: "refused"}, Message{Body: "ignored"}, Message{Body: "x"})
	require.NoError(t, err)
	require.ErrorContains(t, results[0].Err, "InternalError")
	require.ErrorContains(t, results[1].Err, "did not confirm")
	assert.Equal(t, Result{ID: "sns-2"}, results[2])
}

func TestNothingOvertakesOnAFIFOTopic(t *testing.T) {
	stub, results, err := publishTo(t, "t.fifo", settings.Intake{},
		Message{Body: "refused", Key: "a"}, Message{Body: "b1", Key: "b"}, Message{Body: "a2", Key: "a"}, Message{Body: "b2", Key: "b"})
	require.NoError(t, err)
	assert.Equal(t, [][]string{{"refused", "b1"}, {"b2"}}, stub.calls)
	require.ErrorIs(t, results[2].Err, ErrNotSent)
	assert.Equal(t, "b", stub.last("MessageGroupId"))
	assert.NotEmpty(t, stub.last("MessageDeduplicationId"))
}

func TestARoutingKeyMustReachASubscriber(t *testing.T) {
	intake := settings.Intake{MaxDelay: time.Minute, RoutingKeys: settings.RoutingKeys{"order.#"}}
	stub, _, err := publishTo(t, "t", intake, Message{Body: "x", RoutingKey: "order.placed", Delay: time.Second})
	require.NoError(t, err)
	assert.Equal(t, "siding-not-before", stub.last("MessageAttributes.entry.1.Name"))
	assert.Equal(t, "order.placed", stub.last("MessageAttributes.entry.2.Value.StringValue"))
	for _, key := range []string{"", "orders.placed"} {
		_, _, err = publishTo(t, "t", intake, Message{Body: "x", RoutingKey: key})
		require.ErrorIs(t, err, ErrUnroutable)
	}
}
