package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	queueARN = "arn:aws:sqs:eu-west-1:123456789012:payments"
	ourDLQ   = "arn:aws:sqs:eu-west-1:123456789012:siding-prod-pay-dlq"
	theirDLQ = "arn:aws:sqs:eu-west-1:123456789012:payments-dlq"
	function = "siding-prod-pay"
)

// account answers for one queue and the mappings of one source.
type account struct {
	t *testing.T
	// queue is nil if the queue does not exist.
	queue map[string]string
	// readers are the functions that have a mapping.
	readers []string
	updates []string
	denials int
}

func newAccount(t *testing.T) *account {
	return &account{t: t, queue: map[string]string{"VisibilityTimeout": "30", "MessageRetentionPeriod": "345600", "RedrivePolicy": ""}}
}

func (a *account) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body json.RawMessage
	if r.Method != http.MethodGet {
		assert.NoError(a.t, json.NewDecoder(r.Body).Decode(&body))
	}
	answer := map[string]any{}
	refuse := func(code string) {
		w.WriteHeader(http.StatusBadRequest)
		answer["__type"] = code
	}
	switch {
	case a.denials > 0:
		a.denials--
		refuse("AccessDeniedException")
	case r.Method == http.MethodGet:
		var mappings []any
		for _, name := range a.readers {
			mappings = append(mappings, map[string]any{"UUID": name, "Queues": []string{"orders"}, "FunctionArn": "arn:aws:lambda:eu-west-1:123456789012:function:" + name})
		}
		answer["EventSourceMappings"] = mappings
	case r.Method == http.MethodPut:
		assert.Equal(a.t, "/2015-03-31/event-source-mappings/"+function, r.URL.Path)
		a.updates = append(a.updates, string(body))
	case a.queue == nil:
		refuse("QueueDoesNotExist")
	default:
		var set struct{ Attributes map[string]string }
		assert.NoError(a.t, json.Unmarshal(body, &set))
		maps.Copy(a.queue, set.Attributes)
		answer["Attributes"] = a.queue
	}
	assert.NoError(a.t, json.NewEncoder(w).Encode(answer))
}

func (a *account) send(kind cfn.RequestType, id string, now, before map[string]any) (string, map[string]any, error) {
	server := httptest.NewServer(a)
	defer server.Close()
	c := newConfigurer(aws.Config{Region: "eu-west-1", BaseEndpoint: &server.URL, Credentials: aws.AnonymousCredentials{}}, 0)
	return c.handle(a.t.Context(), cfn.Event{RequestType: kind, PhysicalResourceID: id, ResourceProperties: now, OldResourceProperties: before})
}

func (a *account) must(kind cfn.RequestType, id string, now map[string]any) string {
	id, _, err := a.send(kind, id, now, nil)
	require.NoError(a.t, err)
	return id
}

func redriveTo(dlq string) string {
	return fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":40}`, dlq)
}

func queue(visibility string) map[string]any {
	return map[string]any{"Queue": map[string]any{
		"ARN": queueARN, "URL": "payments", "DLQ": ourDLQ, "Function": function,
		"VisibilityTimeout": visibility, "RedrivePolicy": redriveTo(ourDLQ), "Retention": "345600",
	}}
}

func TestRemovalRestoresWhatCreationFound(t *testing.T) {
	a := newAccount(t)
	a.denials, a.readers = 3, []string{function + "-eu"}
	found := maps.Clone(a.queue)
	id := a.must(cfn.RequestCreate, "", queue("180"))
	assert.Equal(t, id, a.must(cfn.RequestUpdate, id, queue("360")))
	assert.Equal(t, map[string]string{"VisibilityTimeout": "360", "MessageRetentionPeriod": "345600", "RedrivePolicy": redriveTo(ourDLQ)}, a.queue)
	a.must(cfn.RequestDelete, id, queue("360"))
	assert.Equal(t, found, a.queue)
}

func TestARefusedQueueIsLeftAsItWas(t *testing.T) {
	for wayOut, attributes := range map[string]map[string]string{
		"sqs: {arn: " + theirDLQ + ", dead_letters: true, replay_to: " + queueARN + "}": {"RedrivePolicy": redriveTo(theirDLQ)},
		"sqs.retention: 3600s": {"MessageRetentionPeriod": "3600"},
	} {
		a := newAccount(t)
		maps.Copy(a.queue, attributes)
		found := maps.Clone(a.queue)
		_, _, err := a.send(cfn.RequestCreate, "", queue("30"), nil)
		require.ErrorContains(t, err, wayOut)
		a.must(cfn.RequestDelete, "the name of a log stream", queue("30"))
		assert.Equal(t, found, a.queue)
	}
}

// The first release set the same redrive policy, with another resource.
func TestAnUpgradeKeepsThePolicyUntilTheConsumerGoes(t *testing.T) {
	a := newAccount(t)
	a.queue["RedrivePolicy"], a.readers = redriveTo(ourDLQ), []string{function}
	a.must(cfn.RequestDelete, a.must(cfn.RequestCreate, "", queue("30")), queue("30"))
	assert.Equal(t, redriveTo(ourDLQ), a.queue["RedrivePolicy"], "after a rollback")

	id := a.must(cfn.RequestCreate, "", queue("30"))
	a.readers = nil
	a.must(cfn.RequestDelete, id, queue("30"))
	assert.Empty(t, a.queue["RedrivePolicy"])
}

func TestRemovalLeavesWhatTheOwnerHasDoneSince(t *testing.T) {
	a := newAccount(t)
	id := a.must(cfn.RequestCreate, "", queue("180"))
	a.queue["RedrivePolicy"], a.queue["VisibilityTimeout"] = redriveTo(theirDLQ), "99"
	changed := maps.Clone(a.queue)
	a.must(cfn.RequestDelete, id, queue("180"))
	assert.Equal(t, changed, a.queue)

	a.queue = nil
	a.must(cfn.RequestDelete, id, queue("180"))
}

func TestRemovalLeavesAQueueThatAnotherConsumerHasTakenOver(t *testing.T) {
	a := newAccount(t)
	id := a.must(cfn.RequestCreate, "", queue("180"))
	a.queue["RedrivePolicy"] = redriveTo(theirDLQ)
	a.must(cfn.RequestDelete, id, queue("180"))
	assert.Equal(t, "180", a.queue["VisibilityTimeout"])
}

func TestAMappingIsUpdatedWithoutItsVirtualHost(t *testing.T) {
	mapping := func(broker, batchSize, secret string) map[string]any {
		return map[string]any{"Mapping": map[string]any{
			"Function": function, "Broker": broker, "VirtualHost": "shop", "Queue": "orders", "BatchSize": batchSize, "Secret": secret,
		}}
	}
	a := newAccount(t)
	a.readers = []string{"another", function}
	before := mapping("main", "50", "old")
	id, first, err := a.send(cfn.RequestCreate, "", before, nil)
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"BatchSize": "50", "Secret": "old"}, first)

	for i, step := range []struct{ secret, sent string }{
		{"old", `{"BatchSize": 10}`},
		{"new", `{"BatchSize": 10, "SourceAccessConfigurations": [{"Type": "BASIC_AUTH", "URI": "new"}]}`},
	} {
		now := mapping("main", "10", step.secret)
		sameID, attributes, err := a.send(cfn.RequestUpdate, id, now, before)
		require.NoError(t, err)
		assert.Equal(t, id, sameID)
		assert.Equal(t, first, attributes, "so CloudFormation sends no update")
		assert.JSONEq(t, step.sent, a.updates[i])
		before = now
	}

	_, attributes, err := a.send(cfn.RequestUpdate, id, mapping("other", "10", "new"), before)
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"BatchSize": "10", "Secret": "new"}, attributes, "a new broker means a new mapping")
	assert.Len(t, a.updates, 2)
}
