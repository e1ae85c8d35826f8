package sidingcdk

import (
	"fmt"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"

	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// scheduleInterval is how often the archiver does its scheduled work.
const scheduleInterval = 15 * time.Minute

// addSummarySchedule makes the archiver update the summaries regularly, so that a search has few new letters to read.
func (s *Stage) addSummarySchedule() {
	rule := awsevents.NewCfnRule(s.Construct, new("SummarySchedule"), &awsevents.CfnRuleProps{
		Description:        new("Updates the summaries of stage " + s.plan.Stage + "'s letters"),
		ScheduleExpression: new(fmt.Sprintf("rate(%.0f minutes)", scheduleInterval.Minutes())),
		Targets: []any{&awsevents.CfnRule_TargetProperty{
			Id: new("archiver"), Arn: s.Archiver.FunctionArn(), Input: new(`{"` + settings.SummarizeField + `":true}`),
		}},
	})
	s.Archiver.AddPermission(new("SummarySchedule"), &awslambda.Permission{
		Principal: awsiam.NewServicePrincipal(new("events.amazonaws.com"), nil), SourceArn: rule.AttrArn(),
	})
}

// summaryStatements let the archiver build summaries, and delete the ledger rows of letters that no longer exist.
func (s *Stage) summaryStatements() []statement {
	return []statement{
		allow([]string{"s3:GetObject"}, s.objects(settings.LettersPrefix), s.objects(settings.SummariesPrefix)),
		allow([]string{"s3:PutObject"}, s.objects(settings.SummariesPrefix)),
		allow([]string{"s3:ListBucketVersions"}, *s.Bucket.BucketArn()),
		s.onRows([]string{"dynamodb:Query", "dynamodb:DeleteItem"}, settings.StatusRows.Pattern(anyConsumer), settings.OutcomeRows.Pattern(anyConsumer)),
	}
}

// summaryLifecycle gives summaries the same expiry as letters, so a summary that is no longer updated is removed. Old versions
// of a summary are large and of no use, so they are kept for the shortest time that S3 allows.
func summaryLifecycle(a plan.Archive) *awss3.LifecycleRule {
	return &awss3.LifecycleRule{
		Id: new("summaries"), Prefix: new(settings.SummariesPrefix), Expiration: days(a.ExpireDays), NoncurrentVersionExpiration: days(1),
	}
}
