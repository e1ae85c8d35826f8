package sidingcdk_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

const watcher = "siding-msk-kafka_watcher"

// topicMapping returns a function's mapping on a topic.
func (tpl template) topicMapping(t *testing.T, function, topic string) resource {
	t.Helper()
	return only(t, slices.DeleteFunc(tpl.where(typeMapping, "Topics", topic), func(r resource) bool { return r.Properties["FunctionName"] != function }))
}

func TestTheWatcherReadsEachTopicAsItsConsumerDoesInAGroupOfItsOwn(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "msk")
	policy := s.policyOf(t, watcher)
	assert.Len(t, s.where(typeMapping, "FunctionName", watcher), len(s.plan.Consumers))
	for _, topic := range s.plan.Watcher.Topics {
		own, watching := s.topicMapping(t, "siding-msk-"+topic.Consumer, topic.Topic), s.topicMapping(t, watcher, topic.Topic)
		want := maps.Clone(own.Properties)
		delete(want, "StartingPositionTimestamp")
		delete(want, "FunctionResponseTypes")
		maps.Copy(want, map[string]any{
			"FunctionName": watcher, "StartingPosition": "TRIM_HORIZON", "BatchSize": 10000, "MaximumBatchingWindowInSeconds": 5,
			"DestinationConfig": map[string]any{"OnFailure": map[string]any{"Destination": "arn:aws:s3:::failures"}},
		})
		for name, value := range map[string]any{
			"AmazonManagedKafkaEventSourceConfig": map[string]any{"ConsumerGroupId": topic.GroupID},
			"SelfManagedKafkaEventSourceConfig":   map[string]any{"ConsumerGroupId": topic.GroupID},
			"ProvisionedPollerConfig":             map[string]any{"MinimumPollers": 1, "MaximumPollers": 10},
		} {
			if want[name] != nil {
				want[name] = value
			}
		}
		assert.JSONEq(t, toJSON(t, want), toJSON(t, watching.Properties))
		assert.Subset(t, watching.DependsOn, slices.DeleteFunc(slices.Clone(own.DependsOn), func(id string) bool {
			return s.Resources[id].Type == typePolicy || s.Resources[id].Type == "AWS::IAM::Role" || s.Resources[id].Type == typeMapping
		}))
		for _, c := range s.plan.Consumers {
			assert.Contains(t, s.topicMapping(t, c.Function.Name, c.Kafka.Topic).DependsOn, watching.id, "a refused watcher must fail the deploy before any offset is committed")
		}
		if topic.OnOwnCluster() {
			assert.True(t, policy.allows(request{"kafka-cluster:AlterGroup", s.arn("kafka", "group/siding-msk/id/"+topic.GroupID), nil}))
			assert.False(t, policy.allows(request{"kafka-cluster:AlterGroup", s.arn("kafka", "group/siding-msk/id/siding-msk-events"), nil}))
		}
	}
	assert.True(t, policy.allows(request{"s3:PutObject", "arn:aws:s3:::failures/aws/lambda/a", nil}))
	assert.False(t, policy.allows(request{"s3:GetObject", "arn:aws:s3:::failures/aws/lambda/a", nil}))
	s.named(t, typeAlarm, watcher+"-poller")
	s.named(t, typeAlarm, watcher+"-unsaved")
}

func TestTheArchiverHearsOfTheFailureBucketAndMayEmptyIt(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"msk", "streams"} {
		s := stageNamed(t, name)
		archiver := s.plan.Archiver.Name
		bucket := only(t, slices.DeleteFunc(s.all(typeBucket), func(r resource) bool { return s.ref(r.id) != "failures" }))
		assert.JSONEq(t, `{"EventBridgeConfiguration": {"EventBridgeEnabled": true}}`, toJSON(t, bucket.Properties["NotificationConfiguration"]))
		assert.Nil(t, bucket.Properties["VersioningConfiguration"], "an old version would outlive an erasure")
		rule := only(t, slices.DeleteFunc(s.all("AWS::Events::Rule"), func(r resource) bool { return r.Properties["EventPattern"] == nil }))
		assert.JSONEq(t, `{"source": ["aws.s3"], "detail-type": ["Object Created"], "detail": {"bucket": {"name": ["failures"]}, "object": {"key": [{"prefix": "aws/lambda/"}]}}}`,
			toJSON(t, rule.Properties["EventPattern"]))

		needs := []request{{"s3:ListBucket", "arn:aws:s3:::failures", nil}, {"ssm:GetParametersByPath", s.arn("ssm", "parameter/siding/"+name), nil}}
		for _, action := range []string{"s3:GetObject", "s3:PutObject", "s3:DeleteObject"} {
			needs = append(needs, request{action, "arn:aws:s3:::failures/aws/lambda/a", nil})
		}
		for _, c := range s.plan.Consumers {
			needs = append(needs, request{"sqs:SendMessage", s.arn("sqs", c.DLQ.Name), nil}, request{"s3:PutObject", "arn:aws:s3:::archive/spills/" + c.Name + "/a", nil})
		}
		for _, r := range needs {
			assert.True(t, s.policyOf(t, archiver).allows(r), "%v", r)
		}
		s.named(t, typeAlarm, archiver+"-import-failing")
	}
}
