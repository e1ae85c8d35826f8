package sidingcdk_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/message"
)

func TestSubscriptionsAreRawFilteredAndRedriven(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "full")
	const prefix = "siding-full-"
	for _, want := range []struct{ topic, queue, dlq, filter string }{
		{s.arn("sns", prefix+"news"), "ranked", "ranked-dlq", fmt.Sprintf(`, "FilterPolicy": {%q: ["order.placed", "refund", {"prefix": "refund."}]}`, message.AttributeRoutingKey)},
		{s.arn("sns", prefix+"trades.fifo"), "ordered.fifo", "ordered-dlq.fifo", ""},
		{"arn:aws:sns:eu-west-1:999999999999:prices.fifo", "ordered.fifo", "ordered-dlq.fifo",
			`, "FilterPolicy": {"market": ["paris", {"prefix": "lon"}], "size": [{"numeric": [">", 10]}]}`},
	} {
		topic := want.topic
		subscription := only(t, s.where(typeSubscription, "TopicArn", topic))
		assert.JSONEq(t, fmt.Sprintf(`{"TopicArn": %q, "Protocol": "sqs", "Endpoint": %q, "RawMessageDelivery": true, "RedrivePolicy": {"deadLetterTargetArn": %q}%s}`,
			topic, s.arn("sqs", prefix+want.queue), s.arn("sqs", prefix+want.dlq), want.filter), toJSON(t, subscription.Properties))

		for _, queue := range []string{prefix + want.queue, prefix + want.dlq} {
			queuePolicy := only(t, s.where("AWS::SQS::QueuePolicy", "Queues", s.queueURL(queue)))
			assert.Contains(t, subscription.DependsOn, queuePolicy.id)
			from := func(source string) bool {
				return policyIn(t, queuePolicy).grantedTo("sns.amazonaws.com").allows(request{"sqs:SendMessage", s.arn("sqs", queue), keys{"aws:SourceArn": {source}}})
			}
			assert.True(t, from(topic))
			assert.False(t, from(topic+"-other"))
		}
	}
}

func TestTopicsAreEncryptedAndTheirPublishersWaitForSubscribers(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "alias/aws/sns", stageNamed(t, "local").named(t, typeTopic, "siding-local-drills").Properties["KmsMasterKeyId"])

	s := stageNamed(t, "full")
	const topic, publisher = "siding-full-trades.fifo", "siding-full-ranked"
	assert.Equal(t, map[string]any{"TopicName": topic, "FifoTopic": true, "KmsMasterKeyId": s.plan.KMSKeyARN}, s.named(t, typeTopic, topic).Properties)
	assert.True(t, s.policyOf(t, publisher).allows(request{"kms:GenerateDataKey", s.plan.KMSKeyARN, keys{"kms:ViaService": {"sns.eu-west-1.amazonaws.com"}}}))
	assert.Contains(t, s.named(t, typeFunction, publisher).DependsOn, only(t, s.where(typeSubscription, "TopicArn", s.arn("sns", topic))).id)
}

func TestPublishFunctionTakesOnlySignedRequests(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "full")
	url := only(t, s.all("AWS::Lambda::Url"))
	assert.Equal(t, map[string]any{"AuthType": "AWS_IAM", "TargetFunctionArn": s.arn("lambda", "function:siding-full-publish")}, url.Properties)
	assert.Equal(t, url.id+".FunctionUrl", s.output(t, "PublishURL"))
	assert.Empty(t, s.where("AWS::Lambda::Permission", "FunctionName", s.arn("lambda", "function:siding-full-publish")))
	assert.Empty(t, s.where("AWS::Lambda::Permission", "Principal", "*"))
}
