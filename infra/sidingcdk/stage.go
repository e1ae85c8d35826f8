// Package sidingcdk turns a plan.Plan into CDK constructs: queues, functions, storage, IAM policies,
// alarms and a dashboard. Every setting comes from the plan.
//
// Construct ids become logical ids, and CloudFormation replaces a resource whose logical id changes.
// So never change the id of a queue, a table, the bucket, or a construct that contains one.
package sidingcdk

import (
	"fmt"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsssm"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// Props holds the options that are not in the stage file.
type Props struct {
	// Root is the folder from which the functions' packages are built.
	// The default is the working directory, which the CDK CLI sets to the folder of cdk.json.
	Root string
}

// Stage is everything that a stage file deploys.
type Stage struct {
	// Construct holds all of the stage's resources.
	Construct constructs.Construct
	Stack     awscdk.Stack
	// Bucket is the archive and Table is the ledger.
	Bucket awss3.Bucket
	Table  awsdynamodb.Table
	// AlarmTopic receives every alarm. The stage creates it, unless the stage file names an existing topic.
	AlarmTopic awssns.ITopic
	Dashboard  awscloudwatch.Dashboard
	Archiver   awslambda.Function
	// These are nil unless the stage file calls for them.
	Timer      awslambda.Function
	Publish    awslambda.Function
	PublishURL awslambda.FunctionUrl
	Cluster    *Cluster
	// FailureBucket receives the records that a mapping gives up on. Watcher is the function whose mappings send oversized
	// Kafka records there.
	FailureBucket awss3.Bucket
	Watcher       awslambda.Function
	// Each list gives one level of CLI access, and a user needs every policy in that list. A list has only one policy, unless
	// the CDK context allows more.
	OverviewPolicies []awsiam.ManagedPolicy
	ReadOnlyPolicies []awsiam.ManagedPolicy
	OperatorPolicies []awsiam.ManagedPolicy
	ErasePolicies    []awsiam.ManagedPolicy
	// Consumers and Topics are keyed by their names in the stage file.
	Consumers map[string]*Consumer
	Topics    map[string]awssns.Topic

	plan *plan.Plan
	root string
	at   plan.Locations
	// parameters holds the values of the SSM parameters, by name.
	parameters map[string]string
	// key is the stage's KMS key. It is nil if the data is encrypted with each service's default key.
	key      awskms.IKey
	binaries map[string]binary
	// Each of these maps is keyed by an AWS resource name. For subscriptions, it is the topic's name.
	queues        map[string]awssqs.IQueue
	functions     map[string]awslambda.Function
	subscriptions map[string][]constructs.IDependable
	// alarmEmail is the subscription of an address to AlarmTopic, if there is one.
	alarmEmail awssns.Subscription
	// panels are the dashboard's rows for topics and for Siding's own functions.
	panels []panel
	// deployCaller is the role and log group that callAWS uses. It is nil until first needed.
	deployCaller *identity
	// configurer serves the custom resources that configure adds. It is nil until first needed.
	configurer awslambda.Function
	// network holds the endpoints and rules that the stage adds to existing VPCs.
	network constructs.Construct
}

// NewStage adds a stage to a stack that the caller owns. A later change to id, or to scope's path, replaces every resource.
func NewStage(scope constructs.Construct, id string, p *plan.Plan, props Props) (_ *Stage, err error) {
	defer recoverCDK(&err)
	s := &Stage{
		Stack:         awscdk.Stack_Of(scope),
		Consumers:     map[string]*Consumer{},
		Topics:        map[string]awssns.Topic{},
		plan:          p,
		root:          props.Root,
		queues:        map[string]awssqs.IQueue{},
		functions:     map[string]awslambda.Function{},
		subscriptions: map[string][]constructs.IDependable{},
	}
	if err := s.checkEnv(); err != nil {
		return nil, err
	}
	if s.binaries, err = buildAll(p, props.Root, *awscdk.Stage_Of(scope).Outdir()); err != nil {
		return nil, err
	}

	s.Construct = constructs.NewConstruct(scope, &id)
	earlier := childIDs(s.Stack)
	if p.KMSKeyARN != "" {
		s.key = awskms.Key_FromKeyArn(s.Construct, new("Key"), &p.KMSKeyARN)
	}
	s.addBucket()
	s.Table = s.newTable(s.Construct, "Ledger", plan.Table{
		Name: p.TableName, PartitionKey: settings.LedgerPartitionKey, SortKey: settings.LedgerSortKey, TTLAttribute: settings.LedgerTTL,
	})
	s.at = s.locations()
	if p.HasFailureBucket() {
		s.addFailureBucket()
	}
	s.addAlarmTopic()
	s.addNetwork()
	if p.Cluster != nil {
		s.addCluster(*p.Cluster)
	}
	consumers := constructs.NewConstruct(s.Construct, new("Consumers"))
	for _, c := range p.Consumers {
		s.Consumers[c.Name] = s.newConsumer(consumers, c)
	}
	adopted := s.importAdopted(consumers)
	s.parameters = p.Parameters(s.at)
	s.addTopics()
	s.addSharedFunctions()
	for _, c := range p.Consumers {
		s.addConsumerFunction(s.Consumers[c.Name])
	}
	if p.Watcher != nil {
		s.addWatcher(*p.Watcher)
	}
	s.connectAdopted(consumers, adopted)
	s.addDashboard()
	// Some emulators have no Glue or Athena.
	if fmt.Sprint(s.Construct.Node().TryGetContext(new("siding:athena"))) != "false" {
		s.addAthena()
	}
	if err := s.addCLIPolicies(); err != nil {
		return nil, err
	}
	providers := childrenExcept(s.Stack, earlier)
	s.addBoundary(providers)
	s.addTags(providers)

	s.addManifest(s.Construct, settings.StageParameter(p.Stage))
	s.startReadingLast()
	output(s.Construct, "ArchiveBucket", "The bucket that holds the letters", *s.Bucket.BucketName())
	output(s.Construct, "AlarmTopic", "The topic that receives every alarm", *s.AlarmTopic.TopicArn())
	if err := s.checkFit(); err != nil {
		return nil, err
	}
	return s, nil
}

// checkEnv returns an error if the stage file sets an account or region that the stack's Env does not match.
func (s *Stage) checkEnv() error {
	for _, pin := range []struct{ field, want, got string }{
		{"account", s.plan.Account, *s.Stack.Account()},
		{"region", s.plan.Region, *s.Stack.Region()},
	} {
		if pin.want != "" && pin.want != pin.got {
			return fmt.Errorf("stage %s pins %s %s: give stack %s the same in its Env",
				s.plan.Stage, pin.field, pin.want, *s.Stack.StackName())
		}
	}
	return nil
}

func (s *Stage) locations() plan.Locations {
	return plan.Locations{
		Bucket: *s.Bucket.BucketName(),
		Table:  *s.Table.TableName(),
		Queue: func(q plan.Queue) (string, string) {
			queue := s.queues[q.Name]
			return *queue.QueueArn(), *queue.QueueUrl()
		},
		QueueURLPrefix: "https://sqs." + *s.Stack.Region() + "." + *s.Stack.UrlSuffix() + "/" + *s.Stack.Account() + "/",
		TopicARNPrefix: s.arn("sns", ""),
		Kafka:          s.kafkaTopic,
		Stream:         s.streamARN,
	}
}

func (s *Stage) arn(service, resource string) string {
	return strings.Join([]string{"arn", *s.Stack.Partition(), service, *s.Stack.Region(), *s.Stack.Account(), resource}, ":")
}

// removal returns the removal policy for resources that hold data. Even in a retained stage, a rollback deletes the resources
// that the failed deploy created. If they were kept, their names would block the next deploy, because CDK cannot import a
// queue.
func (s *Stage) removal() awscdk.RemovalPolicy {
	if s.plan.Retain {
		return awscdk.RemovalPolicy_RETAIN_ON_UPDATE_OR_DELETE
	}
	return awscdk.RemovalPolicy_DESTROY
}

func (s *Stage) addManifest(scope constructs.Construct, name string) {
	awsssm.NewStringParameter(scope, new("Manifest"), &awsssm.StringParameterProps{
		ParameterName: &name,
		StringValue:   new(s.parameters[name]),
		Description:   new("Read by the siding CLI"),
	})
}

func output(scope constructs.Construct, id, description, value string) {
	awscdk.NewCfnOutput(scope, &id, &awscdk.CfnOutputProps{Description: &description, Value: &value})
}
