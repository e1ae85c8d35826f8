package sidingcdk

import (
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/jsii-runtime-go"

	"github.com/siding-dlq/siding/shared/plan"
)

// addAlarmTopic creates or imports the topic that alarms notify, and subscribes an address to it.
func (s *Stage) addAlarmTopic() {
	scope := s.Construct
	if arn := s.plan.AlarmTopic.ExistingARN; arn != "" {
		s.AlarmTopic = awssns.Topic_FromTopicArn(s.Construct, new("Alarms"), &arn)
	} else {
		topic := s.newAlarmTopic()
		s.AlarmTopic, scope = topic, topic
	}
	address := s.plan.AlarmEmail
	if s.plan.AlarmTopic.NeedsEmail {
		address = s.emailParameter()
	}
	if address != "" {
		s.alarmEmail = awssns.NewSubscription(scope, new("Email"), &awssns.SubscriptionProps{
			Topic:    s.AlarmTopic,
			Protocol: awssns.SubscriptionProtocol_EMAIL,
			Endpoint: &address,
		})
	}
}

// emailParameter adds a stack parameter for the alarm address. It has no default, so without an address the stage can be
// synthesized but not deployed. The parameter's name includes the stage's name, because a stack may hold several stages.
func (s *Stage) emailParameter() string {
	name := "AlarmEmail"
	for word := range strings.FieldsSeq(strings.ReplaceAll(s.plan.Stage, "-", " ")) {
		name += strings.ToUpper(word[:1]) + word[1:]
	}
	const otherwise = "set alarms.email, alarms.topic or alarms.subscribed_elsewhere in the stage file"
	parameter := awscdk.NewCfnParameter(s.Construct, new("AlarmEmail"), &awscdk.CfnParameterProps{
		Description:           new("The address that receives the alarms. To do without this parameter, " + otherwise + "."),
		AllowedPattern:        new(plan.EmailPattern),
		ConstraintDescription: new("must be an email address"),
	})
	parameter.OverrideLogicalId(&name)
	awscdk.Annotations_Of(parameter).AddInfo(new("Nobody would hear this stage's alarms. Before you deploy, " + otherwise +
		", or pass --parameters " + name + "=ADDRESS."))
	return *parameter.ValueAsString()
}

// newAlarmTopic creates the topic that alarms notify. The topic is not encrypted, because encryption could silently lose
// notifications. CloudWatch cannot publish with the AWS-managed key, or with a customer key whose policy does not allow
// CloudWatch.
func (s *Stage) newAlarmTopic() awssns.Topic {
	topic := awssns.NewTopic(s.Construct, new("Alarms"), &awssns.TopicProps{
		TopicName:  &s.plan.AlarmTopic.Name,
		EnforceSSL: new(true),
	})
	// EnforceSSL replaces the default topic policy, so CloudWatch must be allowed explicitly.
	topic.AddToResourcePolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Principals: &[]awsiam.IPrincipal{awsiam.NewServicePrincipal(new("cloudwatch.amazonaws.com"), nil)},
		Actions:    jsii.Strings("sns:Publish"),
		Resources:  jsii.Strings(*topic.TopicArn()),
		Conditions: &map[string]any{"StringEquals": map[string]any{"aws:SourceAccount": s.Stack.Account()}},
	}))
	return topic
}
