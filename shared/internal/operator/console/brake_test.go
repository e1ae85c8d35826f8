package console_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/ledger"
)

func TestTheBrakeIsShownAndReleased(t *testing.T) {
	t.Parallel()
	// The ledger is shared, so the consumer gets a name of its own.
	stage, now := plant(t, "brake"), time.Now()
	stage.Consumers[2].Name = "braked"
	l := ledger.Ledger{Table: ledger.DynamoDB{API: dynamodb.NewFromConfig(stack.Config()), Name: stage.Table}, Consumer: "braked"}
	_, err := l.SaveBrake(t.Context(), ledger.Brake{Causes: map[string]ledger.Cause{
		"c1": {Text: "dial <img src=x>", ID: "c1", Kind: "not_served", Began: now, Held: map[string]time.Time{"m": now.Add(time.Hour)}, Until: now.Add(time.Hour)},
	}})
	require.NoError(t, err)

	const on, release = "holding messages", "/consumers/braked/release"
	looker, v := serve(t, stage, true).signIn(), serve(t, stage, false).signIn()
	assert.NotContains(t, looker.get("/consumers").is(http.StatusOK, on).body, release)
	looker.send(http.MethodPost, release, nil).is(http.StatusForbidden)
	for _, path := range []string{"/", "/letters", "/consumers"} {
		assert.NotContains(t, v.get(path).is(http.StatusOK, on, "a dependency is failing", "cause c1: dial <img src=x>").body, "<img src=x>")
	}
	assert.NotContains(t, v.get("/?consumer=checkout").is(http.StatusOK).text(), on)
	assert.Contains(t, v.get("/consumers").body, release)
	v.send(http.MethodPost, "/consumers/nobody/release", nil).is(http.StatusNotFound)
	assert.NotContains(t, v.send(http.MethodPost, release, nil).is(http.StatusOK, "braked running").text(), on)
}

func TestAHoldIsWordedByWhatWaitsAndByItsDeadline(t *testing.T) {
	t.Parallel()
	stage, now, queues := plant(t, "overdue-brake"), time.Now(), sqs.NewFromConfig(stack.Config())
	own, err := queues.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: new("overdue")})
	require.NoError(t, err)
	c := &stage.Consumers[2]
	c.Name, c.Queues.Source.URL, c.Queues.Retry.URL = "overdue", *own.QueueUrl, *own.QueueUrl
	l := ledger.Ledger{Table: ledger.DynamoDB{API: dynamodb.NewFromConfig(stack.Config()), Name: stage.Table}, Consumer: c.Name}
	held := map[string]time.Time{"m": now.Add(time.Hour)}
	_, err = l.SaveBrake(t.Context(), ledger.Brake{Causes: map[string]ledger.Cause{
		"c1": {Text: "early", ID: "c1", Began: now.Add(-time.Hour), LastFailed: now, Held: held, Until: now.Add(-time.Minute)},
		"c2": {Text: "late", ID: "c2", Began: now, LastFailed: now, Held: held, Until: now.Add(time.Hour)},
	}})
	require.NoError(t, err)

	v := serve(t, stage, true).signIn()
	v.get("/").is(http.StatusOK, "overdue was holding messages a moment ago, but SQS shows none waiting. If the cause has ended, this clears by itself.",
		"early. They started to become letters at", "Letters need a replay.", "late. They start to become letters at")
	_, err = queues.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: own.QueueUrl, MessageBody: new("x")})
	require.NoError(t, err)
	v.get("/consumers").is(http.StatusOK, "overdue is holding messages. About 1 waiting; held messages spend no attempts and are not letters.")
}

func TestAMaskHidesTheBrakesCauseAndABlockedKey(t *testing.T) {
	t.Parallel()
	stage, now := plant(t, "masked-brake"), time.Now()
	c := &stage.Consumers[2]
	c.Name, c.StrictOrder, c.Mask.Fields = "masked", true, []string{"owner"}
	l := ledger.Ledger{Table: ledger.DynamoDB{API: dynamodb.NewFromConfig(stack.Config()), Name: stage.Table}, Consumer: c.Name}
	_, err := l.SaveBrake(t.Context(), ledger.Brake{Causes: map[string]ledger.Cause{
		"c1": {Text: "no route for quill", ID: "c1", Kind: "not_served", Began: now, Held: map[string]time.Time{"m": now.Add(time.Hour)}, Until: now.Add(time.Hour)},
	}})
	require.NoError(t, err)
	_, err = l.SaveBlock(t.Context(), ledger.HashKey("quill"), ledger.Block{Epoch: "e", Key: "quill", Letter: "expired", Since: now, Tail: 1}, now)
	require.NoError(t, err)

	v := serve(t, stage, true).signIn()
	for _, path := range []string{"/", "/letters", "/consumers"} {
		assert.NotContains(t, v.get(path).is(http.StatusOK, "cause c1: [masked]").body, "quill", path)
	}
	assert.Contains(t, v.get("/consumers").is(http.StatusOK, "masked has 1 blocked key").body, `href="/consumers?reveal=1">Reveal`)
	for _, path := range []string{"/", "/consumers"} {
		assert.NotContains(t, v.get(path+"?reveal=1").is(http.StatusOK, "cause c1: no route for quill").body, "[masked]", path)
	}
}
