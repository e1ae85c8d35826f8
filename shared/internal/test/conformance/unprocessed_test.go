package conformance_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/internal/ledger"
)

type item = map[string]map[string]string

// partialDynamoDB is a DynamoDB that leaves the last item of each call unprocessed,
// as the real one may and no emulator does.
type partialDynamoDB struct {
	t    *testing.T
	mu   sync.Mutex
	rows map[string]item
}

func (g *partialDynamoDB) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var response any
	if r.Header.Get("X-Amz-Target") == "DynamoDB_20120810.BatchWriteItem" {
		var in struct {
			RequestItems map[string][]struct{ PutRequest struct{ Item item } }
		}
		assert.NoError(g.t, json.NewDecoder(r.Body).Decode(&in))
		writes := in.RequestItems["table"]
		assert.LessOrEqual(g.t, len(writes), 25)
		taken := max(len(writes)-1, 1)
		for _, write := range writes[:taken] {
			g.rows[write.PutRequest.Item["pk"]["S"]] = write.PutRequest.Item
		}
		response = map[string]any{"UnprocessedItems": map[string]any{"table": writes[taken:]}}
	} else {
		var in struct {
			RequestItems map[string]struct {
				Keys           []item
				ConsistentRead bool
			}
		}
		assert.NoError(g.t, json.NewDecoder(r.Body).Decode(&in))
		keys := in.RequestItems["table"].Keys
		assert.LessOrEqual(g.t, len(keys), 100)
		assert.True(g.t, in.RequestItems["table"].ConsistentRead)
		taken, found := max(len(keys)-1, 1), []item{}
		for _, key := range keys[:taken] {
			if row, ok := g.rows[key["pk"]["S"]]; ok {
				found = append(found, row)
			}
		}
		response = map[string]any{"Responses": map[string]any{"table": found}, "UnprocessedKeys": map[string]any{"table": map[string]any{"Keys": keys[taken:]}}}
	}
	assert.NoError(g.t, json.NewEncoder(w).Encode(response))
}

func TestUnprocessedItemsAreTriedAgain(t *testing.T) {
	server := httptest.NewServer(&partialDynamoDB{t: t, rows: map[string]item{}})
	defer server.Close()
	client := dynamodb.New(dynamodb.Options{Region: "us-east-1", BaseEndpoint: &server.URL, Credentials: aws.AnonymousCredentials{}})
	testLargeBatches(t, ledger.DynamoDB{API: client, Name: "table"})
}
