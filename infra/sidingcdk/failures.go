package sidingcdk

import (
	"fmt"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"

	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

var failureObjects = exemption{rule: "IAM5", only: `^Resource::<\w*Failures\w+\.Arn>\/\*$`, reason: "Lambda chooses the keys of what it writes to a destination."}

// addFailureBucket creates the bucket that is the mappings' on-failure destination. Lambda chooses the object keys, so a
// consumer's role must be able to write anywhere in this bucket. That is why it is separate from the archive. It is not
// versioned, so that an imported record leaves no old version for `siding erase` to miss.
func (s *Stage) addFailureBucket() {
	s.FailureBucket = s.newBucket("Failures", s.removal(), &awss3.BucketProps{})
	s.at.FailureBucket = *s.FailureBucket.BucketName()
	// Set the property directly. The construct's option for this would add a custom resource and its function.
	cfn(s.FailureBucket).AddPropertyOverride(new("NotificationConfiguration.EventBridgeConfiguration.EventBridgeEnabled"), true)
	output(s.Construct, "FailureBucket", "Where Lambda writes the records that it gives up on, until they are letters", s.at.FailureBucket)
}

// failureDestination lets a mapping's role write to the failure bucket, and returns the bucket as the mapping's destination.
func (s *Stage) failureDestination(role awsiam.IRole) *awslambda.CfnEventSourceMapping_DestinationConfigProperty {
	s.allowFailures(role, "s3:PutObject")
	return &awslambda.CfnEventSourceMapping_DestinationConfigProperty{
		OnFailure: &awslambda.CfnEventSourceMapping_OnFailureProperty{Destination: s.FailureBucket.BucketArn()},
	}
}

func (s *Stage) allowFailures(role awsiam.IRole, actions ...string) {
	bucket := *s.FailureBucket.BucketArn()
	grant(role, allow(actions, bucket+"/*"), allow([]string{"s3:ListBucket"}, bucket))
	exemptWildcards(role, failureObjects)
}

// importFailures sets up the archiver to turn each new object in the failure bucket into letters.
func (s *Stage) importFailures() {
	s.allowFailures(s.Archiver.Role(), "s3:GetObject", "s3:PutObject", "s3:DeleteObject")
	grant(s.Archiver, s.manifestStatement())
	exemptWildcards(s.Archiver.Role(), exemption{rule: "IAM5", only: `:parameter\/siding\/[^\/]+\/\*$`, reason: "The manifest has a parameter for each consumer."})

	rule := awsevents.NewCfnRule(s.Construct, new("ImportRule"), &awsevents.CfnRuleProps{
		Description: new("Makes letters of the records that Lambda gives up on in stage " + s.plan.Stage),
		EventPattern: map[string]any{
			"source": []any{"aws.s3"}, "detail-type": []any{"Object Created"},
			"detail": map[string]any{
				"bucket": map[string]any{"name": []any{s.FailureBucket.BucketName()}},
				"object": map[string]any{"key": []any{map[string]any{"prefix": settings.FailuresPrefix}}},
			},
		},
		Targets: []any{&awsevents.CfnRule_TargetProperty{
			Id: new("archiver"), Arn: s.Archiver.FunctionArn(),
			InputTransformer: &awsevents.CfnRule_InputTransformerProperty{
				InputPathsMap: map[string]any{"key": "$.detail.object.key"}, InputTemplate: new(`{"` + settings.FailureKeyField + `":"<key>"}`),
			},
		}},
	})
	s.Archiver.AddPermission(new("ImportRule"), &awslambda.Permission{
		Principal: awsiam.NewServicePrincipal(new("events.amazonaws.com"), nil), SourceArn: rule.AttrArn(),
	})
}

// importAlarms returns the alarm that fires when importing an object has failed twice. It returns nil if the stage has no
// failure bucket.
func (s *Stage) importAlarms() []alarm {
	if s.FailureBucket == nil {
		return nil
	}
	return []alarm{twiceInARow(alarm{
		kind:   "import-failing",
		metric: s.sidingMetric(plan.Consumer{Name: settings.ArchiverName}, settings.MetricImportFailed),
		what:   fmt.Sprintf("Lambda gave up on records, and %s cannot make letters of them. They stay in the stage's failure bucket.", s.plan.Archiver.Name),
		next:   tailCommand(s.plan.Archiver),
	})}
}
