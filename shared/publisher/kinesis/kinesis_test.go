package kinesis_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/publisher"
	"github.com/siding-dlq/siding/shared/publisher/kinesis"
	"github.com/siding-dlq/siding/shared/settings"
)

// busyStream refuses each body as often as refusals says, and keeps the others.
type busyStream struct {
	refusals map[string]int
	taken    []string
}

func (s *busyStream) Do(r *http.Request) (*http.Response, error) {
	var in struct{ Records []struct{ Data []byte } }
	if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
		return nil, err
	}
	var results []map[string]string
	for _, record := range in.Records {
		result := map[string]string{"ErrorCode": "ProvisionedThroughputExceededException"}
		if s.refusals[string(record.Data)]--; s.refusals[string(record.Data)] < 0 {
			s.taken, result = append(s.taken, string(record.Data)), map[string]string{"ShardId": "shardId-000000000000", "SequenceNumber": "1"}
		}
		results = append(results, result)
	}
	response := httptest.NewRecorder()
	err := json.NewEncoder(response).Encode(map[string]any{"Records": results})
	return response.Result(), err
}

func publisherTo(s *busyStream) *publisher.Publisher {
	return publisher.New(aws.Config{Region: "us-east-1", HTTPClient: s}, settings.Targets{ByName: map[string]settings.Target{
		"c":     {Stream: &settings.Stream{Source: message.Kinesis, ARN: "arn:aws:kinesis:us-east-1:000000000000:stream/clicks"}},
		"table": {Stream: &settings.Stream{Source: message.DynamoDB}},
	}}, kinesis.Driver)
}

func TestNoMessageOvertakesOneThatABusyShardRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &busyStream{refusals: map[string]int{"A1": 2, "B1": 100}}
		results, err := publisherTo(s).PublishBatch(t.Context(), "c", []publisher.Message{
			{Key: "A", Body: "A1"}, {Key: "A", Body: "A2"}, {Key: "B", Body: "B1"}, {Key: "B", Body: "B2"}, {Body: "no key"},
		})
		require.NoError(t, err)
		assert.Equal(t, []string{"no key", "A1", "A2"}, s.taken)
		assert.NotEmpty(t, results[0].ID)
		require.ErrorContains(t, results[2].Err, "ProvisionedThroughputExceededException")
		assert.ErrorIs(t, results[3].Err, publisher.ErrNotSent)
	})
}

func TestWhatAStreamCannotTakeIsRefused(t *testing.T) {
	p := publisherTo(&busyStream{})
	for want, m := range map[string]publisher.Message{
		"no attributes": {TTL: 1}, "256 characters": {Key: strings.Repeat("键", 257)}, "too large": {Key: "k", Body: strings.Repeat("x", 1<<20)},
		"with its key": {Body: strings.Repeat("x", 1<<20-1)}, // the random key counts too
	} {
		_, err := p.Send(t.Context(), "c", m)
		assert.ErrorContains(t, err, want)
	}
	_, err := p.Send(t.Context(), "table", publisher.Message{})
	assert.ErrorContains(t, err, "write to the table")
}
