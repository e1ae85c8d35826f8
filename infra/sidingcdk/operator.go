package sidingcdk

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/siding-dlq/siding/shared/settings"
)

// addCLIPolicies creates the managed policies for users of the CLI, without attaching them. The policies never select queues or
// functions by name prefix alone, because siding-prod-* would also match stage prod-eu.
func (s *Stage) addCLIPolicies() (err error) {
	scope := constructs.NewConstruct(s.Construct, new("CLI"))
	readOnly := append(s.readOnlyStatements(), s.adoptedReadOnlyStatements()...)
	if s.ReadOnlyPolicies, err = s.newPolicies(scope, "ReadOnly", "read letters and status", readOnly); err != nil {
		return err
	}
	if s.OverviewPolicies, err = s.newPolicies(scope, "Overview", "see status, causes and counts", s.overviewStatements(readOnly)); err != nil {
		return err
	}
	s.OperatorPolicies, err = s.newPolicies(scope, "Operator", "read, replay, discard, pause, send and invoke", slices.Concat(readOnly, s.operatorStatements(), s.adoptedOperatorStatements()))
	if err != nil {
		return err
	}
	s.ErasePolicies, err = s.newPolicies(scope, "Erase", "read and erase letters", slices.Concat(readOnly, s.eraseStatements()))
	return err
}

func (s *Stage) manifestStatement() statement {
	manifest := s.arn("ssm", "parameter"+settings.ManifestPath(s.plan.Stage))
	return allow([]string{"ssm:GetParametersByPath"}, manifest, manifest+"/*")
}

func (s *Stage) readOnlyStatements() []statement {
	all := []statement{
		s.manifestStatement(),
		allow([]string{"s3:ListBucket"}, *s.Bucket.BucketArn()),
		allow([]string{"s3:GetObject"}, s.objects(settings.LettersPrefix), s.objects(settings.SummariesPrefix), s.objects(settings.ParkedPrefix)),
		allow([]string{"dynamodb:Query", "dynamodb:BatchGetItem"}, *s.Table.TableArn()),
		// This action cannot be limited to a resource.
		allow([]string{"lambda:ListEventSourceMappings"}, "*"),
		s.onKey(s.plan.KMSKeyARN, []string{kmsDecrypt}, "s3", "dynamodb"),
	}
	for _, c := range s.plan.Consumers {
		for _, q := range s.plan.QueuesOf(c) {
			all = append(all, allow(measureActions, s.queueARNs(q.Queue)...))
		}
		all = append(all, s.sourceOf(c.Broker()).inspectStatements()...)
	}
	return all
}

func (s *Stage) operatorStatements() []statement {
	all := []statement{
		s.onRows([]string{"dynamodb:PutItem"}, settings.OperatorWrites.Patterns()...),
		// For a replay or an overflow letter that is too big for SQS.
		allow([]string{"s3:PutObject"}, s.objects(settings.SpillsPrefix)),
		// A search saves the updated summary if the stored summary was far out of date.
		allow([]string{"s3:PutObject"}, s.objects(settings.SummariesPrefix)),
		s.onStageKey("sqs", "s3", "dynamodb"),
	}
	for _, c := range s.plan.Consumers {
		function := *s.Consumers[c.Name].Function.FunctionArn()
		all = append(all,
			allow(sendActions, s.queueARNs(c.Retry)...),
			allow([]string{"lambda:InvokeFunction"}, function),
			s.updateMappingsStatement(c.Function.Name),
		)
	}
	everywhere := s.plan.ReachOfAll()
	everywhere.Spills, everywhere.Measure = nil, nil // allowed above
	return append(all, s.reachStatements(everywhere)...)
}

// updateMappingsStatement allows updating a function's mappings.
// The resource already limits the account and region, so the condition uses wildcards for them, which keeps the policy shorter.
func (s *Stage) updateMappingsStatement(function string) statement {
	return allow([]string{"lambda:UpdateEventSourceMapping"}, s.arn("lambda", "event-source-mapping:*")).
		when("ArnLike", "lambda:FunctionArn", "arn:*:lambda:*:*:function:"+function)
}

func (s *Stage) newPolicies(scope constructs.Construct, id, purpose string, statements []statement) (policies []awsiam.ManagedPolicy, _ error) {
	parts, err := s.fitPolicies(statements)
	if err != nil {
		return nil, err
	}
	var arns []string
	for i, part := range parts {
		policy := awsiam.NewManagedPolicy(scope, new(fmt.Sprint(id, i+1)), &awsiam.ManagedPolicyProps{
			// Do not change this description. That would replace the policy, which users have attached.
			Description: new("Lets the siding CLI " + purpose + " in stage " + s.plan.Stage),
		})
		for _, each := range part {
			policy.AddStatements(awsiam.NewPolicyStatement(each.props()))
		}
		exempt(cfn(policy), exemption{
			rule:   "IAM5",
			reason: "Objects and parameters are granted by prefix and mappings by their function, and a large stage's queues by tag. Listing mappings takes no resource.",
		})
		policies, arns = append(policies, policy), append(arns, *policy.ManagedPolicyArn())
	}
	output(scope, id+"Policies", "Attach all of these to "+purpose, strings.Join(arns, " "))
	return policies, nil
}
