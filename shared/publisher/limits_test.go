package publisher

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

func TestBrokerMessageMustFitInALambdaEvent(t *testing.T) {
	header := func(name, value string) Outgoing {
		return Outgoing{Attributes: message.Attributes{{Name: name, Value: value}}}
	}
	for name, c := range map[string]struct {
		Outgoing
		fits bool
	}{
		"the largest body":       {Outgoing{Body: strings.Repeat("x", MaxBrokerBytes)}, true},
		"a body and a key":       {Outgoing{Body: strings.Repeat("x", 3<<20), Key: strings.Repeat("k", 2<<20)}, false},
		"a header of high bytes": {header("h", strings.Repeat("\x80", 1_000_000)), true},
		"a larger header":        {header("h", strings.Repeat("\x80", 1_300_000)), false},
		"a name that is escaped": {header(strings.Repeat("\x01", 1<<20), ""), false},
	} {
		if err := CheckBrokerSize(c.Outgoing); c.fits {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorIs(t, err, ErrTooLarge, name)
		}
	}
}

func TestQueueWithALowerLimitRefusesOnlyTheLargeMessage(t *testing.T) {
	w := newWorld(t, "batch_size: 1")
	target, err := w.Target("c")
	require.NoError(t, err)
	in := &sqs.SetQueueAttributesInput{QueueUrl: &target.QueueURL, Attributes: map[string]string{"MaximumMessageSize": "1024"}}
	_, err = w.server.Client().SetQueueAttributes(t.Context(), in)
	require.NoError(t, err)
	results, err := w.PublishBatch(t.Context(), "c", []Message{{Body: strings.Repeat("x", 2000)}, {Body: "small"}})
	require.NoError(t, err)
	assert.ErrorIs(t, results[0].Err, ErrTooLarge)
	assert.NoError(t, results[1].Err)
}

func TestOverflowIsSpilledWhenSQSRefusesAWholeBatch(t *testing.T) {
	w := newWorld(t, "max_length: 1, on_overflow: dead-letter")
	target, err := w.Target("c")
	require.NoError(t, err)
	w.bucket = bucket{}
	cfg := configOf(w)
	next := cfg.HTTPClient
	cfg.HTTPClient = smithyhttp.ClientDoFunc(func(r *http.Request) (*http.Response, error) {
		if r.Header.Get("X-Amz-Target") != "AmazonSQS.SendMessageBatch" || r.ContentLength <= 256<<10 {
			return next.Do(r)
		}
		refusal := []byte(`{"__type":"com.amazonaws.sqs#BatchRequestTooLong","message":"Too long."}`)
		return &http.Response{StatusCode: http.StatusBadRequest, Body: io.NopCloser(bytes.NewReader(refusal))}, nil
	})
	p := New(cfg, settings.Targets{Stage: "test", Bucket: bucketName, ByName: map[string]settings.Target{"c": target}})
	results, err := p.PublishBatch(t.Context(), "c", []Message{{Body: "fills it"}, {Body: strings.Repeat("x", 300<<10)}, {Body: "small"}})
	require.NoError(t, err)
	for _, r := range results[1:] {
		assert.NoError(t, r.Err)
		assert.True(t, r.DeadLettered)
	}
	letters, _ := w.server.Contents(settings.DLQName("test", "c", false))
	assert.Equal(t, 2, letters)
}
