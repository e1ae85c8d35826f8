package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumertest"
	"github.com/siding-dlq/siding/shared/letter"
)

func TestBadRowsBecomeLettersAndTheRestAreWritten(t *testing.T) {
	messages := make([]consumertest.Message, 1000)
	for i := range messages {
		messages[i].Body = fmt.Sprintf(`{"view_id":"v-%d","page":"/pricing","at":"2026-03-01T12:00:00Z"}`, i)
	}
	messages[123].Body = `{"page":"/pricing"}`
	messages[700].Body = `{"view_id":"v-700","at":"yesterday"}`

	var w warehouse
	got := consumertest.NewBatch(t, loadInto(&w), consumer.AllOrNothing(), consumertest.WithSettings("batch_size: 500")).Run(messages...)

	require.NotNil(t, got[123].Letter)
	assert.Equal(t, `insert page views: null value in column "view_id"`, got[123].Letter.Error)
	require.NotNil(t, got[700].Letter)
	assert.Equal(t, letter.Malformed, got[700].Letter.Reason)
	assert.Len(t, w.rows, 998)
	assert.LessOrEqual(t, w.inserts, 25)
}
