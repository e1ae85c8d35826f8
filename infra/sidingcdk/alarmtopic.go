package sidingcdk

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/jsii-runtime-go"

	"github.com/siding-dlq/siding/shared/settings"
)

// addAlarmTopic creates the topic that alarms notify. It is not encrypted: CloudWatch cannot publish
// with the AWS-managed key, or with a customer key whose policy omits it, and notifications would be
// lost silently.
func (s *Stage) addAlarmTopic() {
	s.AlarmTopic = awssns.NewTopic(s.Construct, new("Alarms"), &awssns.TopicProps{
		TopicName:  new(settings.ResourceName(s.plan.Stage, "alarms")),
		EnforceSSL: new(true),
	})
	// EnforceSSL replaces the default topic policy, so CloudWatch must be allowed explicitly.
	s.AlarmTopic.AddToResourcePolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Principals: &[]awsiam.IPrincipal{awsiam.NewServicePrincipal(new("cloudwatch.amazonaws.com"), nil)},
		Actions:    jsii.Strings("sns:Publish"),
		Resources:  jsii.Strings(*s.AlarmTopic.TopicArn()),
		Conditions: &map[string]any{"StringEquals": map[string]any{"aws:SourceAccount": s.Stack.Account()}},
	}))
	if s.plan.AlarmEmail != "" {
		awssns.NewSubscription(s.AlarmTopic, new("Email"), &awssns.SubscriptionProps{
			Topic:    s.AlarmTopic,
			Protocol: awssns.SubscriptionProtocol_EMAIL,
			Endpoint: &s.plan.AlarmEmail,
		})
	}
}
