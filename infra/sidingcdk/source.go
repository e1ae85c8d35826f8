package sidingcdk

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
)

// source is the part of a stack that depends on what a consumer reads.
type source interface {
	// connect lets Lambda poll the source, and creates the event source mapping.
	connect(c *Consumer)
	// publishStatements allow a function or an operator to publish to the source.
	publishStatements() []statement
	// inspectStatements allow the CLI to read the source's backlog.
	inspectStatements() []statement
	// The alarms and graphs methods return what this source needs in addition to every consumer's standard set.
	alarms(c plan.Consumer) []alarm
	graphs(c plan.Consumer) []awscloudwatch.IWidget
}

// sourceOf returns the source for a broker, or the SQS source for nil.
// To add a source, write source_NAME.go and add its case here.
func (s *Stage) sourceOf(broker plan.Broker) source {
	switch b := broker.(type) {
	case nil:
		return sqsSource{stage: s}
	case *plan.KafkaSource:
		return kafkaSource{s, *b, s.kafkaTopic(*b)}
	case *plan.RabbitMQSource:
		return rabbitMQSource{stage: s, RabbitMQSource: *b}
	case *plan.StreamSource:
		if b.Source == message.DynamoDB {
			return dynamoDBSource{streamSource{stage: s, StreamSource: *b}}
		}
		return kinesisSource{streamSource{stage: s, StreamSource: *b}}
	default:
		panic("no constructs for the source " + b.Kind())
	}
}

// baseSource implements source with methods that do nothing. A source embeds it to skip the methods that it does not need.
type baseSource struct{}

func (baseSource) connect(*Consumer)                            {}
func (baseSource) publishStatements() []statement               { return nil }
func (baseSource) inspectStatements() []statement               { return nil }
func (baseSource) alarms(plan.Consumer) []alarm                 { return nil }
func (baseSource) graphs(plan.Consumer) []awscloudwatch.IWidget { return nil }

// newMapping completes props with a function and m's batch settings, and creates the mapping.
func (s *Stage) newMapping(scope constructs.Construct, f awslambda.Function, id string, m plan.Mapping, props *awslambda.CfnEventSourceMappingProps) awslambda.CfnEventSourceMapping {
	props.FunctionName = f.FunctionName()
	props.BatchSize = new(float64(m.BatchSize))
	props.MaximumBatchingWindowInSeconds = optional(m.Window.Seconds())
	mapping := awslambda.NewCfnEventSourceMapping(scope, &id, props)
	mapping.Node().AddDependency(f.Role(), s.network)
	return mapping
}

func accessBy(kind, uri string) any {
	return &awslambda.CfnEventSourceMapping_SourceAccessConfigurationProperty{Type: &kind, Uri: &uri}
}
