package console_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/internal/source/dynamodb"
	"github.com/siding-dlq/siding/shared/internal/source/kinesis"
	"github.com/siding-dlq/siding/shared/letter"
)

func TestLettersOfKinesisAndDynamoDB(t *testing.T) {
	t.Parallel()
	const sequence = "4959033827149025660855969253836157109592157598913658889"
	for name, c := range map[string]struct {
		kind          source.Kind
		record, where string
		shows         []string
	}{
		"kinesis": {kinesis.Kind{}, `{"eventSource":"aws:kinesis","eventID":"shardId-000000000006:%[1]s","eventSourceARN":"arn:aws:kinesis:us-east-1:000000000000:stream/clicks",
			"kinesis":{"partitionKey":"顾客","sequenceNumber":"%[1]s","approximateArrivalTimestamp":1790000000.987,"data":"` + base64.StdEncoding.EncodeToString([]byte(`{"plan":"pro"}`)) + `"}}`,
			`plan == "pro"`, []string{"From Kinesis", "stream/clicks", "shardId-000000000006"}},
		"dynamodb": {dynamodb.Kind{}, `{"eventSource":"aws:dynamodb","eventID":"e%[1]s","eventName":"INSERT","eventSourceARN":"arn:aws:dynamodb:us-east-1:000000000000:table/users/stream/2026",
			"dynamodb":{"Keys":{"id":{"S":"顾客"}},"NewImage":{"plan":{"S":"pro"}},"SequenceNumber":"%[1]s","ApproximateCreationDateTime":1790000000}}`,
			`new.plan == "pro"`, []string{"From DynamoDB", "table/users/stream/2026", `"kind": "INSERT"`}},
	} {
		t.Run(name, func(t *testing.T) {
			messages, err := c.kind.Messages([]byte(`{"Records":[` + fmt.Sprintf(c.record, sequence+"1") + "," + fmt.Sprintf(c.record, sequence+"2") + `]}`))
			require.NoError(t, err)
			var letters []letter.Letter
			for _, m := range messages {
				letters = append(letters, letter.New("payments", m, letter.Rejected, letter.NewFailure("declined", "", ""), time.Now().Add(-time.Minute)))
			}
			v := serve(t, plant(t, name, letters...), false).signIn()
			where, id := url.Values{"where": {c.where}}.Encode(), url.Values{"id": {messages[0].ID}}.Encode()
			v.get("/?"+where).is(http.StatusOK, "2 letters")
			v.get("/letters?"+where).is(http.StatusOK, "顾客", "6588891", "6588892")
			v.get("/replay?"+where).is(http.StatusOK, "2 letters")
			v.get("/letter?"+id).is(http.StatusOK, append(c.shows, sequence+"1", `"plan": "pro"`)...)
			assert.Equal(t, messages[0].Body, v.get("/letter/body?"+id).is(http.StatusOK).body)
			exported, err := c.kind.Messages([]byte(v.get("/letter/event?" + id).is(http.StatusOK).body))
			require.NoError(t, err)
			assert.Equal(t, messages[:1], exported)
		})
	}
}
