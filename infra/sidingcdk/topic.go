package sidingcdk

import (
	"cmp"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// addTopics creates the topics that fan messages out to consumers. It also subscribes consumers to existing topics.
func (s *Stage) addTopics() {
	topics := constructs.NewConstruct(s.Construct, new("Topics"))
	for _, t := range s.plan.Topics {
		scope := constructs.NewConstruct(topics, &t.Name)
		// Switching to or from FIFO replaces the topic, so the id changes too, as in newQueue.
		id := "Topic"
		if t.FIFO {
			id += "Fifo"
		}
		topic := awssns.NewTopic(scope, &id, &awssns.TopicProps{TopicName: &t.ResourceName, Fifo: optional(t.FIFO), EnforceSSL: new(true)})
		cfn(topic).AddPropertyOverride(new("KmsMasterKeyId"), cmp.Or(s.plan.KMSKeyARN, "alias/aws/sns"))
		s.Topics[t.Name] = topic
		for _, subscription := range t.Subscriptions {
			s.subscriptions[t.ResourceName] = append(s.subscriptions[t.ResourceName], s.subscribe(scope, "To-"+subscription.Consumer, *topic.TopicArn(), subscription))
		}

		alarms := s.newAlarms(scope, settings.ResourceName(s.plan.Stage, t.Name), []alarm{s.undeliveredAlarm(t)})
		s.panels = append(s.panels, panel{t.ResourceName, alarms, topicGraph(t)})
		s.addManifest(scope, settings.TopicParameter(s.plan.Stage, t.Name))
		output(scope, "TopicARN", "Where to publish messages for the subscribers of "+t.Name, *topic.TopicArn())
	}
	for _, t := range s.plan.ExistingTopics {
		for _, subscription := range t.Subscriptions {
			// The id comes from the ARN, so that reordering the list replaces no subscription.
			s.subscribe(s.Consumers[subscription.Consumer].Construct, "From-"+t.ARN, t.ARN, subscription)
		}
	}
	if s.key != nil && len(s.plan.Topics)+len(s.plan.ExistingTopics) > 0 {
		awscdk.Annotations_Of(topics).AddInfo(new("The policy of kms_key must let sns.amazonaws.com call " +
			kmsEncrypt + " and " + kmsDecrypt + ", or SNS can deliver to no queue and drops each message."))
	}
}

func (s *Stage) subscribe(scope constructs.Construct, id, topicARN string, p plan.Subscription) constructs.IDependable {
	queue, dlq := s.queues[p.Queue.Name], s.queues[p.DLQ.Name]
	props := &awssns.CfnSubscriptionProps{
		TopicArn:           &topicARN,
		Protocol:           new("sqs"),
		Endpoint:           queue.QueueArn(),
		RawMessageDelivery: new(true),
		RedrivePolicy:      map[string]any{"deadLetterTargetArn": dlq.QueueArn()},
	}
	if filter := p.FilterPolicy(); filter != nil {
		props.FilterPolicy = filter
	}
	subscription := awssns.NewCfnSubscription(scope, &id, props)
	for _, q := range []plan.Queue{p.Queue, p.DLQ} {
		fromTopic := allow(sendActions, s.queueARNs(q)...).when("ArnEquals", "aws:SourceArn", topicARN).props()
		fromTopic.Principals = &[]awsiam.IPrincipal{awsiam.NewServicePrincipal(new("sns.amazonaws.com"), nil)}
		added := s.queues[q.Name].AddToResourcePolicy(awsiam.NewPolicyStatement(fromTopic))
		// Create the queue's policy first, as SNS does not retry a delivery that a queue denies.
		subscription.Node().AddDependency(added.PolicyDependable)
	}
	return subscription
}
